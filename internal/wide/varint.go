package wide

import "encoding/binary"

// AppendVarint appends a small u as one even uvarint, and a large one as a 1 and its two halves.
func (u Uint) AppendVarint(dst []byte) []byte {
	if u.hi == 0 && u.lo < 1<<63 {
		return binary.AppendUvarint(dst, u.lo<<1)
	}
	return binary.AppendUvarint(binary.AppendUvarint(append(dst, 1), u.hi), u.lo)
}

// FromVarint reads what AppendVarint wrote, given a function that reads one uvarint.
func FromVarint(next func() uint64) Uint {
	if first := next(); first&1 == 0 {
		return From(first >> 1)
	}
	return Uint{hi: next(), lo: next()}
}
