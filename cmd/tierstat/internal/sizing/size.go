package sizing

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// maxSize is 1 EiB, or as many blocks. Sums of a few sizes cannot overflow.
const maxSize = 1 << 60

// Size is a count of blocks or of bytes. The zero Size is no space at all.
type Size struct {
	text    string
	count   int64
	inBytes bool
}

// ParseSize reads a plain number as blocks, and one with a unit as bytes.
func ParseSize(text string) (Size, error) {
	size := Size{text: strings.TrimSpace(text)}
	count, err := strconv.ParseUint(size.text, 10, 64)
	// A bare "k" or "M" could count blocks or bytes, so a unit ends in B, or in
	// Kubernetes' i.
	if size.inBytes = strings.TrimRight(size.text, "Bbi") != size.text; size.inBytes {
		count, err = humanize.ParseBytes(size.text)
	}
	// A leading zero is what remains of a thousands separator, as in 10,050.
	if err != nil || count == 0 || count > maxSize || strings.Contains(text, ",") || !size.inBytes && size.text[0] == '0' {
		return Size{}, fmt.Errorf("%q is not a size: want blocks in plain digits, such as 3000, or bytes with a unit, such as 64GiB, above zero and up to 1EiB", text)
	}
	size.count = int64(count)
	return size, nil
}

// Set makes a Size a flag's value.
func (s *Size) Set(text string) (err error) {
	*s, err = ParseSize(text)
	return err
}

func (s Size) String() string { return s.text }

// Blocks returns how many whole blocks fit. For a size in bytes, blockBytes
// must be positive.
func (s Size) Blocks(blockBytes int64) int64 {
	if s.inBytes {
		return s.count / blockBytes
	}
	return s.count
}

// Bytes returns the size in bytes, not rounded to whole blocks.
func (s Size) Bytes(blockBytes int64) int64 {
	if s.inBytes {
		return s.count
	}
	return s.count * blockBytes
}
