package kvcache

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"

	"github.com/tierstat/tierstat/lookup"
)

// content is a chunk's bytes with their checksum. The bytes never change, so a
// transfer that outlives its job can still read them safely.
type content struct {
	bytes []byte
	sum   uint32
}

// compute stands in for the model's prefill: the same key gives the same bytes.
func compute(key lookup.Key, size int) content {
	random := rand.NewPCG(key, 0)
	bytes := make([]byte, 0, (size+7)&^7)
	for len(bytes) < size {
		bytes = binary.LittleEndian.AppendUint64(bytes, random.Uint64())
	}
	return content{bytes: bytes[:size], sum: crc32.ChecksumIEEE(bytes[:size])}
}

func (c content) intact() bool { return crc32.ChecksumIEEE(c.bytes) == c.sum }
