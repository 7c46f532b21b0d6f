package kvevents

import (
	"encoding/binary"

	"github.com/tinylib/msgp/msgp"
)

// reader walks through msgpack. After its first failure it has no input left,
// so callers check once, at the end. It drops the library's errors, because
// they can quote a value, and a value can be a token id.
type reader struct {
	rest []byte
	// wanted is what the reader first failed to find, and left is how many bytes it then had.
	wanted string
	left   int
}

func (r *reader) failed() bool { return r.wanted != "" }

func (r *reader) fail(wanted string) {
	if !r.failed() {
		r.wanted, r.left, r.rest = wanted, len(r.rest), nil
	}
}

// advance moves to rest, unless the read that returned it failed.
func (r *reader) advance(rest []byte, err error, wanted string) {
	if err != nil {
		r.fail(wanted)
		return
	}
	r.rest = rest
}

func (r *reader) next() msgp.Type { return msgp.NextType(r.rest) }

func (r *reader) atInteger() bool {
	next := r.next()
	return next == msgp.IntType || next == msgp.UintType
}

// skipNil reports whether the next value was nil.
func (r *reader) skipNil() bool {
	if !msgp.IsNil(r.rest) {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *reader) arrayLen() int {
	n, rest, err := msgp.ReadArrayHeaderBytes(r.rest)
	r.advance(rest, err, "an array")
	return r.possible(n)
}

func (r *reader) mapLen() int {
	n, rest, err := msgp.ReadMapHeaderBytes(r.rest)
	r.advance(rest, err, "a map")
	return r.possible(n)
}

// possible returns a length if the input is long enough to hold so many items.
func (r *reader) possible(n uint32) int {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail("as many items as the length says")
		return 0
	}
	return int(n)
}

// text returns a string, as a part of the input.
func (r *reader) text() []byte {
	const fixstr, fixstrLenMask, str32 = 0xa0, 0x1f, 0xdb
	b := r.rest
	// Keys are most of a batch's values, and all of them are short.
	if len(b) > fixstrLenMask && b[0]&^fixstrLenMask == fixstr {
		end := 1 + b[0]&fixstrLenMask
		r.rest = b[end:]
		return b[1:end]
	}
	// The library panics on a length that overflows a 32-bit int.
	if len(b) > 1 && b[0] == str32 && b[1] >= 0x80 {
		r.fail("a string")
	}
	text, rest, err := msgp.ReadStringZC(r.rest)
	r.advance(rest, err, "a string")
	return text
}

// natural returns an integer from 0 to limit.
func (r *reader) natural(limit int32) int32 {
	n, rest, err := msgp.ReadInt64Bytes(r.rest)
	if err != nil || n < 0 || n > int64(limit) {
		r.fail("a small whole number")
		return 0
	}
	r.rest = rest
	return int32(n)
}

func (r *reader) number() float64 {
	var n msgp.Number
	rest, err := n.UnmarshalMsg(r.rest)
	r.advance(rest, err, "a number")
	return n.CoerceFloat()
}

// hash returns a block hash: an integer of either sign, or a digest's last 8 bytes.
func (r *reader) hash() uint64 {
	switch r.next() {
	case msgp.UintType:
		n, rest, err := msgp.ReadUint64Bytes(r.rest)
		r.advance(rest, err, "a hash")
		return n
	case msgp.IntType:
		n, rest, err := msgp.ReadInt64Bytes(r.rest)
		r.advance(rest, err, "a hash")
		return uint64(n)
	}
	size, rest, err := msgp.ReadBytesHeader(r.rest)
	r.advance(rest, err, "a hash")
	digest := r.rest[:r.possible(size)]
	r.rest = r.rest[len(digest):]
	var last [8]byte
	copy(last[max(0, 8-len(digest)):], digest[max(0, len(digest)-8):])
	return binary.BigEndian.Uint64(last[:])
}

// skip passes over n values. It counts nested values where the library would
// recurse, so that deep nesting needs no stack, and it reads token ids, which
// are most of a batch's bytes, without a call.
func (r *reader) skip(n int) {
	const maxFixint, null, uint8Lead, uint32Lead = 0x7f, 0xc0, 0xcc, 0xce
	for n > 0 && !r.failed() {
		b, at := r.rest, 0
	scalars:
		for ; n > 0 && at < len(b)-4; n-- {
			switch lead := b[at]; {
			case lead-uint8Lead <= uint32Lead-uint8Lead:
				at += 1 + 1<<((lead-uint8Lead)&3)
			case lead <= maxFixint || lead == null:
				at++
			default:
				break scalars
			}
		}
		r.rest = b[at:]
		if n == 0 {
			return
		}
		switch n--; r.next() {
		case msgp.ArrayType:
			n += r.arrayLen()
		case msgp.MapType:
			n += 2 * r.mapLen()
		default:
			rest, err := msgp.Skip(r.rest)
			r.advance(rest, err, "a value")
		}
		r.possible(uint32(n))
	}
}
