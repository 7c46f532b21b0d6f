// Package wide holds sums that neither wrap nor round. 64 bits of nanoseconds
// last 584 years, which a busy server's summed delays pass within months, and
// floats would make a total depend on the order of its parts.
package wide

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// Uint is an unsigned 128-bit integer.
type Uint struct{ hi, lo uint64 }

// From widens n.
func From(n uint64) Uint { return Uint{lo: n} }

// Add adds n in place. No process lives to make the 2^64 calls that overflow it.
func (u *Uint) Add(n uint64) {
	var carry uint64
	u.lo, carry = bits.Add64(u.lo, n, 0)
	u.hi += carry
}

// AddProduct adds m × n in place.
func (u *Uint) AddProduct(m, n uint64) {
	hi, lo := bits.Mul64(m, n)
	u.Add(lo)
	u.hi += hi
}

// Plus returns u + v, or the largest Uint if that overflows.
func (u Uint) Plus(v Uint) Uint {
	lo, carry := bits.Add64(u.lo, v.lo, 0)
	hi, carry := bits.Add64(u.hi, v.hi, carry)
	if carry != 0 {
		return Uint{math.MaxUint64, math.MaxUint64}
	}
	return Uint{hi, lo}
}

// Minus returns u - v, and false if v is the larger.
func (u Uint) Minus(v Uint) (Uint, bool) {
	lo, borrow := bits.Sub64(u.lo, v.lo, 0)
	hi, borrow := bits.Sub64(u.hi, v.hi, borrow)
	return Uint{hi, lo}, borrow == 0
}

// Float returns u, rounded.
func (u Uint) Float() float64 { return float64(u.hi)*0x1p64 + float64(u.lo) }

// Seconds reads u as nanoseconds.
func (u Uint) Seconds() float64 { return u.Float() / 1e9 }

// Uint64 returns u, or the largest uint64 if it does not fit.
func (u Uint) Uint64() uint64 {
	if u.hi != 0 {
		return math.MaxUint64
	}
	return u.lo
}

// MarshalJSON writes u in decimal.
func (u Uint) MarshalJSON() ([]byte, error) {
	if u.hi == 0 {
		return strconv.AppendUint(nil, u.lo, 10), nil
	}
	n := new(big.Int).SetUint64(u.hi)
	return n.Lsh(n, 64).Or(n, new(big.Int).SetUint64(u.lo)).MarshalJSON()
}

// UnmarshalJSON reads an integer from 0 to 2^128-1.
func (u *Uint) UnmarshalJSON(text []byte) error {
	if lo, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		*u = From(lo)
		return nil
	}
	const maxDigits = 39
	var n big.Int
	if len(text) > maxDigits || n.UnmarshalJSON(text) != nil || n.Sign() < 0 || n.BitLen() > 128 {
		return fmt.Errorf("%.40s is not an integer from 0 to 2^128-1", text)
	}
	lo := new(big.Int).And(&n, new(big.Int).SetUint64(math.MaxUint64))
	*u = Uint{n.Rsh(&n, 64).Uint64(), lo.Uint64()}
	return nil
}
