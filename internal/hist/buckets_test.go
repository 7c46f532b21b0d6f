package hist

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func eachBucket(check func(b Bucket, shortest, longest time.Duration)) {
	for b := Bucket(1); (b - 1).Upper() < math.MaxInt64; b++ {
		check(b, (b-1).Upper()+1, b.Upper())
	}
}

func TestEveryDurationFindsItsBucket(t *testing.T) {
	require.Zero(t, BucketOf(0))
	eachBucket(func(b Bucket, shortest, longest time.Duration) {
		for _, d := range []time.Duration{shortest, b.Middle(), longest} {
			require.Equal(t, b, BucketOf(d), "%d ns", d)
		}
	})
}

func TestABucketsMiddleIsCloseToItsEnds(t *testing.T) {
	eachBucket(func(b Bucket, shortest, longest time.Duration) {
		tolerance := 0.05
		if shortest < 100 {
			tolerance = 0.10
		}
		require.InEpsilon(t, shortest, b.Middle(), tolerance)
		require.InEpsilon(t, longest, b.Middle(), tolerance)
	})
}

func TestEachOfVLLMsBoundsEndsABucket(t *testing.T) {
	for _, bound := range fixedBounds {
		require.Equal(t, bound, BucketOf(bound).Upper())
	}
}

func TestEachBucketLiesInOneExponentialBucket(t *testing.T) {
	eachBucket(func(b Bucket, shortest, longest time.Duration) {
		if longest > time.Hour {
			return // a float64 logarithm no longer tells neighbouring nanoseconds apart
		}
		for _, d := range []time.Duration{shortest, longest} {
			require.EqualValues(t, math.Ceil(8*math.Log2(float64(d)/1e9)), b.Exponent(), "%d ns", d)
		}
	})
}
