package view

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestFiguresAreRoundedInTheUnitThatSuitsThem(t *testing.T) {
	for _, c := range [][2]string{
		{"0", Number(0)}, {"0.0123", Number(0.012345)}, {"100", Number(99.97)}, {"-123,457", Number(-123456.7)},
		{"18,446,744,073,709,551,615", Count(uint64(math.MaxUint64))}, {"-100", Count(-100)},
		{"1 chunk", Counted(1, "chunk")}, {"0 chunks", Counted(0, "chunk")}, {"2,048 chunks", Counted(2048, "chunk")},
		{"1,023 B", Bytes(1023)}, {"1 MiB", Bytes(1<<20 - 1)}, {"1.5 GiB", Bytes(3 << 29)},
		{"0 s", Duration(0)}, {"211 ns", Duration(211e-9)}, {"1 ms", Duration(0.0009999)}, {"51.1 ms", Duration(0.051085)},
		{"90 s", Duration(90)}, {"12.5 min", Duration(750)}, {"122 h", Duration(122 * 3600)},
		{"51 ms", RoughDuration(0.051085)}, {"520 µs", RoughDuration(517e-6)}, {"1 s", RoughDuration(0.997)},
		{"≥36.6%", AtLeast(true, Percent(0.3661))}, {"+16.7 points", Points(0.167)}, {"-2.0 points", Points(-0.02)},
	} {
		assert.Equal(t, c[0], c[1])
	}
}

func TestWhatIsNotANumberIsUnknown(t *testing.T) {
	for _, format := range []func(float64) string{Number, Percent, Points, Bytes, Duration, RoughDuration} {
		for _, x := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			assert.Equal(t, Unknown, format(x))
		}
	}
}

func TestPrintableTextCannotSteerATerminal(t *testing.T) {
	assert.Equal(t, `é "a\b"\n\x1b[2J\u202e\xff`, Printable("é \"a\\b\"\n\x1b[2J\u202e\xff"))
	rapid.Check(t, func(t *rapid.T) {
		once := Printable(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
		assert.False(t, strings.ContainsFunc(once, func(r rune) bool { return !strconv.IsGraphic(r) }))
		assert.Equal(t, once, Printable(once))
	})
}

func TestTextLaysOutEachKindOfBlock(t *testing.T) {
	tiers := Table{Title: "Tiers", Header: Cells("tier", "device", "0:primary", "1:\tfs")}
	tiers.AddIfAny("served", "10.0%", Unknown, "5.0%")
	tiers.AddIfAny("clears", Unknown, Unknown, Unknown)
	var totals Facts
	totals.Add("hit rate", "15.0% of 1,000 prompt tokens")
	totals.Add("misuse", Unknown)
	sizes := Table{Right: true, Header: Cells("blocks", "GiB", "hit rate"), Note: "A note.", Rows: []Row{
		{Cells: []Cell{{Text: "1,000"}, {}, {Text: "8.0%", Bar: 0.08}}},
		{Cells: []Cell{{Text: "unbounded"}, {Text: Unknown}, {Text: "20.0%", Bar: 0.2}}},
	}}
	var d Document
	d.Add(Heading("engine"), tiers, totals, Chart{At: []float64{1}, Series: []Series{{Values: []float64{1}}}}, sizes, Table{},
		Sentence{Label: "space", Figure: "+5.0 points", Text: "Add RAM."}, Sentence{Text: "Two\nlines."})
	assert.Equal(t, `== engine
tier       device   1:\tfs
served     10.0%    5.0%
hit rate   15.0% of 1,000 prompt tokens

     blocks  hit rate
      1,000      8.0%  ██
  unbounded     20.0%  █████
A note.

space, +5.0 points: Add RAM.
Two\nlines.
`, d.Text())
}
