package view

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Unknown stands for a figure that is unknown, or for a thing that did not happen.
const Unknown = "-"

// When returns the text of a figure if it is known, or else [Unknown].
func When(known bool, text string) string {
	if !known {
		return Unknown
	}
	return text
}

// Optional writes a figure that may be unknown.
func Optional(figure *float64, format func(float64) string) string {
	if figure == nil {
		return Unknown
	}
	return format(*figure)
}

// AtLeast marks a figure with ≥ if it is only a lower bound.
func AtLeast(lowerBound bool, text string) string {
	if lowerBound {
		return "≥" + text
	}
	return text
}

// Percent writes a share of 1, as in "36.6%".
func Percent(share float64) string {
	return When(Known(100*share), strconv.FormatFloat(100*share, 'f', 1, 64)+"%")
}

// Points writes a change in a share of 1, as in "+16.7 points".
func Points(change float64) string { return signed(change, " points") }

// PercentChange writes a change relative to what was before, as in "+25.0%".
func PercentChange(change float64) string { return signed(change, "%") }

func signed(change float64, unit string) string {
	text := strconv.FormatFloat(100*change, 'f', 1, 64) + unit
	if change >= 0 {
		text = "+" + text
	}
	return When(Known(100*change), text)
}

// Integer is what can be counted.
type Integer interface{ ~int | ~int64 | ~uint64 }

// Count writes every digit, as in "12,345".
func Count[N Integer](n N) string {
	if n < 0 {
		return withCommas(strconv.FormatInt(int64(n), 10))
	}
	return withCommas(strconv.FormatUint(uint64(n), 10))
}

// Counted writes a count and a noun whose plural ends in s, as in "1 chunk" and "2,048 chunks".
func Counted[N Integer](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// Number keeps three significant digits, and every digit before the point.
func Number(x float64) string { return significant(x, 3) }

func significant(x float64, digits int) string {
	switch {
	case !Known(x):
		return Unknown
	case x == 0:
		return "0"
	case math.Abs(x) >= math.Pow10(digits-1):
		return withCommas(strconv.FormatFloat(math.Round(x), 'f', 0, 64))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits-1, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func withCommas(digits string) string {
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Bytes writes a size to three digits, as in "1.34 GiB".
func Bytes(bytes float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for ; math.Abs(bytes) >= 1023.5 && len(units) > 1; units = units[1:] {
		bytes /= 1024
	}
	return When(Known(bytes), Number(bytes)+" "+units[0])
}

// Duration writes seconds to three digits in the unit that suits them, as in "51.1 ms" and "12.5 min".
func Duration(seconds float64) string { return duration(seconds, 3) }

// RoughDuration is [Duration] to the two digits that a histogram's quantile knows.
func RoughDuration(seconds float64) string { return duration(seconds, 2) }

// timeUnits give way to the next one at a value that rounds to their limit.
var timeUnits = []struct {
	name           string
	seconds, limit float64
}{{"ns", 1e-9, 1000}, {"µs", 1e-6, 1000}, {"ms", 1e-3, 1000}, {"s", 1, 100}, {"min", 60, 100}, {"h", 3600, math.Inf(1)}}

func duration(seconds float64, digits int) string {
	if seconds == 0 {
		return "0 s"
	}
	for _, unit := range timeUnits {
		value := seconds / unit.seconds
		if value >= 100 && value < 1000 && digits == 2 {
			value = 10 * math.Round(value/10)
		}
		if math.Round(value) < unit.limit && Known(value) {
			return significant(value, digits) + " " + unit.name
		}
	}
	return Unknown
}

// Printable escapes, as Go would, the characters that would break a line or steer
// a terminal. Text that has been through it once stays as it is.
func Printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !strconv.IsGraphic(r) }) {
		return text
	}
	return keepQuotes.Replace(strings.TrimSuffix(strconv.QuoteToGraphic(text)[1:], `"`))
}

var keepQuotes = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
