package events

import (
	"encoding/binary"

	"github.com/tinylib/msgp/msgp"
)

// The msgpack lead bytes that are read here without the library, because they are most of a batch.
const (
	maxFixint     = 0x7f
	fixarrayLead  = 0x90
	fixLenMask    = 0x0f
	fixstrLead    = 0xa0
	fixstrLenMask = 0x1f
	nilLead       = 0xc0
	unusedLead    = 0xc1
	uint8Lead     = 0xcc
	uint32Lead    = 0xce
	uint64Lead    = 0xcf
	int64Lead     = 0xd3
	str32Lead     = 0xdb
)

// reader walks through msgpack. After its first failure it has no input left,
// so callers check once, at the end. It drops the library's errors, because
// they can quote a value, and a value can be a token id.
type reader struct {
	input []byte
	at    int
	// wanted is what the reader failed to find there.
	wanted string
	// signed is whether a list of hashes had a signed 64-bit integer.
	signed bool
}

func (r *reader) rest() []byte { return r.input[r.at:] }

func (r *reader) failed() bool { return r.wanted != "" }

func (r *reader) fail(wanted string) {
	if !r.failed() {
		r.wanted, r.input = wanted, r.input[:r.at]
	}
}

// advance moves to rest, unless the read that returned it failed.
func (r *reader) advance(rest []byte, err error, wanted string) {
	if err != nil {
		r.fail(wanted)
		return
	}
	r.at = len(r.input) - len(rest)
}

// lead returns the first byte of the next value, or one that starts none.
func (r *reader) lead() byte {
	if uint(r.at) < uint(len(r.input)) {
		return r.input[r.at]
	}
	return unusedLead
}

func (r *reader) next() msgp.Type { return msgp.NextType(r.rest()) }

func (r *reader) atInteger() bool {
	next := r.next()
	return next == msgp.IntType || next == msgp.UintType
}

// skipNil reports whether the next value was nil.
func (r *reader) skipNil() bool {
	if r.lead() != nilLead {
		return false
	}
	r.at++
	return true
}

func (r *reader) arrayLen() int {
	if lead := r.lead(); lead&^fixLenMask == fixarrayLead {
		r.at++
		return int(lead & fixLenMask)
	}
	n, rest, err := msgp.ReadArrayHeaderBytes(r.rest())
	r.advance(rest, err, "an array")
	return r.possible(n)
}

func (r *reader) mapLen() int {
	n, rest, err := msgp.ReadMapHeaderBytes(r.rest())
	r.advance(rest, err, "a map")
	return r.possible(n)
}

// possible returns a length if the input is long enough to hold so many items.
func (r *reader) possible(n uint32) int {
	if uint64(n) > uint64(len(r.input)-r.at) {
		r.fail("as many items as the length says")
		return 0
	}
	return int(n)
}

// text returns a string, as a part of the input.
func (r *reader) text() []byte {
	b := r.rest()
	if len(b) > fixstrLenMask && b[0]&^fixstrLenMask == fixstrLead {
		end := 1 + int(b[0]&fixstrLenMask)
		r.at += end
		return b[1:end]
	}
	// The library panics on a length that overflows a 32-bit int.
	if len(b) > 1 && b[0] == str32Lead && b[1] >= 0x80 {
		r.fail("a string")
	}
	text, rest, err := msgp.ReadStringZC(r.rest())
	r.advance(rest, err, "a string")
	return text
}

// natural returns an integer from 0 to limit.
func (r *reader) natural(limit int32) int32 {
	if lead := r.lead(); lead <= maxFixint && int32(lead) <= limit {
		r.at++
		return int32(lead)
	}
	n, rest, err := msgp.ReadInt64Bytes(r.rest())
	if n < 0 || n > int64(limit) {
		n, err = 0, msgp.IntOverflow{}
	}
	r.advance(rest, err, "a small whole number")
	return int32(n)
}

func (r *reader) number() float64 {
	var n msgp.Number
	rest, err := n.UnmarshalMsg(r.rest())
	r.advance(rest, err, "a number")
	return n.CoerceFloat()
}

// wideHashBytes is the size of a hash as a 64-bit integer, which nearly all are.
const wideHashBytes = 1 + 8

// hashes fills dst.
func (r *reader) hashes(dst []uint64) {
	for len(dst) > 0 && !r.failed() {
		b, n, leads := r.rest(), 0, byte(0)
		// The two leads come at random, so one test covers both.
		for ; n < len(dst) && len(b) >= wideHashBytes && (b[0]-uint64Lead)&^(int64Lead-uint64Lead) == 0; n++ {
			dst[n], leads = binary.BigEndian.Uint64(b[1:]), leads|b[0]
			b = b[wideHashBytes:]
		}
		r.at += n * wideHashBytes
		r.signed = r.signed || leads&^uint64Lead != 0
		if dst = dst[n:]; len(dst) > 0 {
			dst[0], dst = r.hash(), dst[1:]
		}
	}
}

// hash returns a block hash: an integer of either sign, or a digest's last 8 bytes.
func (r *reader) hash() uint64 {
	if b := r.rest(); len(b) >= wideHashBytes && (b[0] == uint64Lead || b[0] == int64Lead) {
		r.at += wideHashBytes
		return binary.BigEndian.Uint64(b[1:])
	}
	switch r.next() {
	case msgp.UintType:
		n, rest, err := msgp.ReadUint64Bytes(r.rest())
		r.advance(rest, err, "a hash")
		return n
	case msgp.IntType:
		n, rest, err := msgp.ReadInt64Bytes(r.rest())
		r.advance(rest, err, "a hash")
		return uint64(n)
	}
	size, rest, err := msgp.ReadBytesHeader(r.rest())
	r.advance(rest, err, "a hash")
	n := r.possible(size)
	digest := r.rest()[:n]
	r.at += n
	var last [8]byte
	copy(last[max(0, 8-n):], digest[max(0, n-8):])
	return binary.BigEndian.Uint64(last[:])
}

// skip passes over n values. It counts nested values where the library would
// recurse, so that deep nesting needs no stack.
func (r *reader) skip(n int) {
	if n > 0 {
		r.skipSome(n)
	}
}

// skipSome is apart from skip, so that the check for nothing to skip is inlined.
func (r *reader) skipSome(n int) {
	for n = r.skipTokens(n); n > 0 && !r.failed(); n = r.skipTokens(n) {
		switch n--; r.next() {
		case msgp.ArrayType:
			n += r.arrayLen()
		case msgp.MapType:
			n += 2 * r.mapLen()
		default:
			rest, err := msgp.Skip(r.rest())
			r.advance(rest, err, "a value")
		}
		r.possible(uint32(n))
	}
}

// skipTokens passes over up to n values that are nil or could be token ids, and returns how many are left.
func (r *reader) skipTokens(n int) (left int) {
	const longest = 5
	b, at := r.input, r.at
	for ; n > 0 && at <= len(b)-longest; n-- {
		if lead := b[at]; lead-uint8Lead <= uint32Lead-uint8Lead {
			at += 1 + 1<<((lead-uint8Lead)&3)
		} else if lead <= maxFixint || lead == nilLead {
			at++
		} else {
			break
		}
	}
	r.at = at
	return n
}
