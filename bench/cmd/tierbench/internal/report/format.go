package report

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Unknown stands for a figure that was not measured.
const Unknown = "–"

// Number keeps three significant digits, and every digit before the point.
func Number(x float64) string {
	if math.Abs(x) >= 100 {
		return humanize.Commaf(math.Round(x))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func count(n int64) string { return Number(float64(n)) }

// Latency writes milliseconds in the unit that suits them.
func Latency(ms float64) string {
	switch {
	case ms == 0:
		return "0"
	case ms < 0.9995: // or it would round to 1,000 µs
		return Number(ms*1000) + " µs"
	case ms < 999.5:
		return Number(ms) + " ms"
	}
	return Number(ms/1000) + " s"
}

// Percent writes a share of 1.
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 1, 64) + "%" }

// Bytes writes a size.
func Bytes(n float64) string { return humanize.IBytes(uint64(n)) }

// Optional writes a figure that may be unknown.
func Optional(x *float64, format func(float64) string) string {
	if x == nil {
		return Unknown
	}
	return format(*x)
}

// Text quotes text that would otherwise break a line or steer a terminal.
func Text(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
