package wide

import (
	"encoding/json"
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestArithmeticAndJSONAgreeWithBigInt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := new(big.Int), Uint{}
		for _, n := range rapid.SliceOf(rapid.Uint64Min(math.MaxUint64/3)).Draw(t, "terms") {
			before := got
			got.Add(n)
			want.Add(want, new(big.Int).SetUint64(n))
			require.Equal(t, got, before.Plus(From(n)))
			back, ok := got.Minus(From(n))
			require.True(t, ok)
			require.Equal(t, before, back)
		}

		var back Uint
		text, err := json.Marshal(got)
		require.NoError(t, err)
		require.Equal(t, want.String(), string(text))
		require.NoError(t, json.Unmarshal(text, &back))
		require.Equal(t, got, back)
	})
}

func TestSumsSaturate(t *testing.T) {
	huge := Uint{hi: math.MaxUint64}
	require.Equal(t, Uint{math.MaxUint64, math.MaxUint64}, huge.Plus(huge))
	require.Equal(t, uint64(math.MaxUint64), huge.Uint64())
}
