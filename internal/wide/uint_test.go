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
		a, b, c := rapid.Uint64().Draw(t, "a"), rapid.Uint64().Draw(t, "b"), rapid.Uint64().Draw(t, "c")
		want := new(big.Int).SetUint64(a)
		want.Mul(want, new(big.Int).SetUint64(b)).Add(want, new(big.Int).SetUint64(c))
		got := Product(a, b)
		got.Add(c)
		require.Equal(t, got, From(c).Plus(Product(a, b)))
		back, ok := got.Minus(From(c))
		require.True(t, ok)
		require.Equal(t, Product(a, b), back)

		text := got.Append(nil)
		require.Equal(t, want.String(), string(text))
		require.NoError(t, json.Unmarshal(text, &back))
		require.Equal(t, got, back)
	})
}

func TestSumsSaturate(t *testing.T) {
	huge := Product(math.MaxUint64, math.MaxUint64)
	require.Equal(t, Uint{math.MaxUint64, math.MaxUint64}, huge.Plus(huge))
	require.Equal(t, uint64(math.MaxUint64), huge.Uint64())
}
