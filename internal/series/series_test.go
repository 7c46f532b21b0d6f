package series_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
)

// figures is the plain model of a set. Metric 0 is a gauge, and the others are counters.
type figures map[series.ID]uint64

func isGauge(id series.ID) bool { return id.Metric == 0 }

func randomFigures(random *rand.Rand) figures {
	f := figures{}
	for range 1 + random.IntN(12) {
		f[series.ID{Metric: uint8(random.IntN(3)), Tier: strconv.Itoa(random.IntN(3)*5) + ":fs"}] = 1 + random.Uint64N(9)
	}
	return f
}

func (f figures) set(start, end int64) series.Set {
	cells := map[series.ID]series.Cell{}
	for id, n := range f {
		if cells[id] = (series.Cell{Total: wide.From(n)}); isGauge(id) {
			cells[id] = series.Cell{Gauge: float64(n)}
		}
	}
	return series.Collect(cells, time.Unix(start, 0), time.Unix(end, 0))
}

// figuresOf leaves out the counters at zero.
func figuresOf(t *testing.T, s series.Set) figures {
	require.True(t, slices.IsSortedFunc(s.IDs(), series.Compare))
	f := figures{}
	for i, id := range s.IDs() {
		if n := s.Cells()[i].Total.Uint64() + uint64(s.Cells()[i].Gauge); n > 0 {
			f[id] = n
		}
	}
	return f
}

func (f figures) then(later figures) figures {
	sum := maps.Clone(f)
	maps.DeleteFunc(sum, func(id series.ID, _ uint64) bool { return isGauge(id) })
	for id, n := range later {
		sum[id] += n
	}
	return sum
}

func TestPlusAndMinusAgreeWithPlainSums(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		first, second := randomFigures(random), randomFigures(random)
		total := first.set(1, 2).Plus(second.set(2, 3), isGauge)
		require.Equal(t, first.then(second), figuresOf(t, total))
		since := total.Minus(first.set(1, 2))
		require.Equal(t, second, figuresOf(t, since))
		start, end := since.Window()
		require.Equal(t, []int64{2, 3}, []int64{start.Unix(), end.Unix()})
	}
}

func TestSideBySideAgreesWithPlainSumsAndChangesNoPart(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		var sets []series.Set
		var parts []figures
		want := figures{}
		for i := range random.Int64N(5) {
			part := randomFigures(random)
			sets, parts = append(sets, part.set(i+1, i+2)), append(parts, part)
			for id, n := range part {
				if isGauge(id) {
					n = max(n, want[id]) - want[id]
				}
				want[id] += n
			}
		}
		require.Equal(t, want, figuresOf(t, series.SideBySide(sets, func(_ series.ID, a, b float64) float64 { return max(a, b) })))
		for i, part := range parts {
			require.Equal(t, part, figuresOf(t, sets[i]))
		}
	}
}

func TestADifferPassesOnEachCountOnceThroughRestartsAndSwaps(t *testing.T) {
	type source struct {
		origin *series.Origin
		start  int64
		total  figures
	}
	random := rand.New(rand.NewPCG(3, 3))
	var differ series.Differ
	for range 30 {
		// Up to eight sources may take turns, and these replace all of the last ones.
		sources := make([]source, 1+random.IntN(8))
		for now := range int64(40) {
			s := &sources[random.IntN(len(sources))]
			if s.origin == nil {
				*s = source{new(series.Origin), now + 1, figures{}}
			}
			more := randomFigures(random)
			s.total = s.total.then(more)
			total := s.total.set(s.start, now+2).From(s.origin)
			require.Equal(t, more, figuresOf(t, differ.Since(total)))
			differ.Advance(total)
		}
	}
}
