package load

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// record finishes a run of the given length in which sample(i) was request i.
func record(t *testing.T, length time.Duration, requests int, sample func(i int) Sample) (result Result) {
	synctest.Test(t, func(*testing.T) {
		r, start := NewRecorder(false), time.Now()
		for i := range requests {
			s := sample(i)
			s.Trace = r.Trace(uint64(i))
			r.Record(s)
		}
		time.Sleep(length)
		result = r.Finish(start)
	})
	return result
}

func TestPercentilesAreWithinATenthOfAPercent(t *testing.T) {
	s := record(t, 10*time.Second, 100_000, func(i int) Sample { return Sample{Ended: time.Duration(i+1) * 10 * time.Microsecond} }).Total
	assert.InEpsilonSlice(t, []float64{0.01, 500.005, 500, 750, 900, 950, 990, 999, 999.9, 1000, 10_000},
		[]float64{s.Min, s.Mean, s.P50, s.P75, s.P90, s.P95, s.P99, s.P999, s.P9999, s.Max, s.Rate}, 0.001)
}

func TestNoPercentileExceedsTheSlowestRequest(t *testing.T) {
	s := record(t, 2*time.Second, 1, func(int) Sample { return Sample{Ended: 1234567 * time.Microsecond} }).Total
	assert.Equal(t, []float64{1234.567, 1234.567}, []float64{s.P50, s.P9999})
}

func TestAnEmptyRunHasZerosAndOneSecond(t *testing.T) {
	result := record(t, 0, 0, nil)
	assert.True(t, result.Empty())
	assert.Equal(t, []Operation{{Name: Request}}, result.Operations)
	assert.Equal(t, []Second{{}}, result.History)
}

func TestHistoryKeepsIdleSecondsAndJoinsAShortTail(t *testing.T) {
	ends := []time.Duration{100, 200, 2500, 3100, 3200}
	result := record(t, 3250*time.Millisecond, len(ends), func(i int) Sample { return Sample{Ended: ends[i] * time.Millisecond} })
	require.Len(t, result.History, 3)
	for second, want := range []struct{ requests, rate float64 }{{2, 2}, {0, 0}, {3, 3 / 1.25}} {
		assert.EqualValues(t, want.requests, result.History[second].Requests)
		assert.Equal(t, want.rate, result.History[second].Rate)
	}
	assert.EqualValues(t, 5, result.History[0].Planned)
}

func TestCausesAreBoundedOneLineAndAllCounted(t *testing.T) {
	result := record(t, time.Second, 5000, func(i int) Sample { return Sample{Err: fmt.Errorf("bad\n\t%d \xff", i)} })
	require.Len(t, result.Failures, 101)
	assert.Equal(t, Failure{Cause: "other causes", Count: 4900}, result.Failures[0])
	assert.Equal(t, Failure{Cause: "bad 0 ?", Count: 1}, result.Failures[1])
	assert.True(t, result.Empty())
	assert.Zero(t, result.Total.Rate)
}

func TestSpansCoverTheRunAndKeepTheSlowestAndTheFailed(t *testing.T) {
	const requests, slow, failed = 100_000, 77_777, 33_333
	result := record(t, 101*time.Second, requests, func(i int) Sample {
		at := time.Duration(i) * time.Millisecond
		s := Sample{Planned: at, Started: at, Ended: at + time.Microsecond, Origin: Disk}
		switch i {
		case slow:
			s.Ended += 500 * time.Microsecond
		case failed:
			s.Err = errors.New("refused")
		}
		return s
	})
	assert.InDelta(t, 1600, len(result.Spans), 600)
	assert.Greater(t, result.Spans[len(result.Spans)-1].Start, 99*time.Second)
	byStart := map[time.Duration]Span{}
	for _, span := range result.Spans {
		byStart[span.Start] = span
	}
	assert.Len(t, byStart, len(result.Spans))
	assert.Equal(t, 501*time.Microsecond, byStart[slow*time.Millisecond].Duration)
	assert.Equal(t, "request_from_disk", byStart[slow*time.Millisecond].Name)
	assert.Equal(t, "refused", byStart[failed*time.Millisecond].Err)
}

func TestTraceParentFollowsW3C(t *testing.T) {
	trace := NewRecorder(false).Trace(0)
	assert.Equal(t, "00-"+trace.ID()+"-0000000000000001-01", trace.Parent())
	assert.Regexp(t, "^[0-9a-f]{32}$", trace.ID())
}
