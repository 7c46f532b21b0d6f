package workload_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/examples/workload"
)

func TestSpeedDividesTheWait(t *testing.T) {
	for speed, want := range map[float64]time.Duration{0: 0, 0.5: 20 * time.Second, 1: 10 * time.Second, 4: 2500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			pace := workload.Pace{Start: time.Now(), Speed: speed}
			due, err := pace.Wait(t.Context(), workload.Request{At: 10 * time.Second})
			require.NoError(t, err)
			assert.Equal(t, want, time.Since(pace.Start))
			assert.Equal(t, want, due.Sub(pace.Start))
		})
	}
}

func TestALateRequestKeepsItsPlannedTime(t *testing.T) {
	pace := workload.Pace{Start: time.Now().Add(-time.Hour), Speed: 1}
	due, err := pace.Wait(t.Context(), workload.Request{At: time.Second})
	require.NoError(t, err)
	assert.Equal(t, time.Second, due.Sub(pace.Start))
}

func TestTheSlowestPaceWaitsUntilCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := workload.Pace{Start: time.Now(), Speed: 1e-300}.Wait(ctx, workload.Request{At: time.Second})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
