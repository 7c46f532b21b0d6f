package race

import (
	"math"
	"math/rand/v2"

	"github.com/tierstat/tierstat/lookup"
)

// A stream is one goroutine's endless requests. The first half of each is a
// document that other requests share, and the second half is new. Each key names its
// whole prefix. Keys are made as they are needed, since no stored list could outlast
// the tracker's memory of them; that takes under a nanosecond each, for every contender.
type stream struct {
	_         [128]byte // away from the other goroutines' memory
	keys      []lookup.Key
	evicted   []lookup.Key
	ranks     []uint32 // of the documents that requests ask for, over and over
	serial    uint64
	retention uint64 // requests until a new half is evicted
	_         [128]byte
}

// newStream has documents that add up to 16 times the primary tier. Their
// popularity follows Zipf's law, and a new one takes the lead every 64 requests.
func newStream(id, keys, primaryChunks int) *stream {
	s := &stream{
		keys:      make([]lookup.Key, keys, keys+16),
		evicted:   make([]lookup.Key, keys-keys/2, keys+16),
		ranks:     make([]uint32, 1<<16),
		serial:    uint64(id+1) << 40,
		retention: uint64(2 * primaryChunks / keys),
	}
	random, documents := rand.New(rand.NewPCG(2, uint64(id))), float64(32*primaryChunks/keys)
	for i := range s.ranks {
		s.ranks[i] = uint32(math.Pow(documents, random.Float64()))
	}
	return s
}

// next moves on to another request, and fills in its keys and those that it evicts.
func (s *stream) next() {
	s.serial++
	shared := len(s.keys) / 2
	newest := 1<<32 + uint64(uint32(s.serial))/64
	nameChunks(s.keys[:shared], newest-uint64(s.ranks[s.serial%(1<<16)]))
	nameChunks(s.keys[shared:], s.serial)
	nameChunks(s.evicted, s.serial-s.retention)
}

// nameChunks gives a text's chunks keys that look like hashes.
func nameChunks(keys []lookup.Key, text uint64) {
	state := text * 0xd6e8feb86659fd93
	state = (state ^ state>>32) * 0xd6e8feb86659fd93
	for i := range keys {
		state += 0xa0761d6478bd642f
		keys[i] = state ^ state>>29
	}
}

// fillingRequests is how many requests bring 64 times the primary tier in new keys,
// which is all that the tracker remembers.
func fillingRequests(keys, primaryChunks int) int { return 2 * 64 * primaryChunks / keys }
