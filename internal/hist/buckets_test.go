package hist_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/metrics"
)

func eachBucket(check func(b hist.Bucket, shortest, longest time.Duration)) {
	for b := hist.Bucket(1); (b - 1).Upper() < math.MaxInt64; b++ {
		check(b, (b-1).Upper()+1, b.Upper())
	}
}

func TestEveryDurationFindsItsBucket(t *testing.T) {
	require.Zero(t, hist.BucketOf(0))
	eachBucket(func(b hist.Bucket, shortest, longest time.Duration) {
		for _, d := range []time.Duration{shortest, b.Middle(), longest} {
			require.Equal(t, b, hist.BucketOf(d), "%d ns", d)
		}
	})
}

func TestABucketsMiddleIsCloseToItsEnds(t *testing.T) {
	eachBucket(func(b hist.Bucket, shortest, longest time.Duration) {
		tolerance := 0.05
		if shortest < 100 {
			tolerance = 0.10
		}
		require.InEpsilon(t, shortest, b.Middle(), tolerance)
		require.InEpsilon(t, longest, b.Middle(), tolerance)
	})
}

func TestEachBoundInTheCatalogEndsABucket(t *testing.T) {
	for _, m := range metrics.Catalog() {
		for _, bound := range m.Describe().Bounds {
			require.Equal(t, bound, hist.BucketOf(bound).Upper())
		}
	}
}

func TestEachBucketLiesInOneExponentialBucket(t *testing.T) {
	eachBucket(func(b hist.Bucket, shortest, longest time.Duration) {
		if longest > time.Hour {
			return // a float64 logarithm no longer tells neighbouring nanoseconds apart
		}
		for _, d := range []time.Duration{shortest, longest} {
			require.EqualValues(t, math.Ceil(8*math.Log2(float64(d)/1e9)), b.Exponent(), "%d ns", d)
		}
	})
}
