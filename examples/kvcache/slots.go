package kvcache

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

var (
	errEvicted = errors.New("kvcache: the chunk left the disk after it was looked up")
	errDamaged = errors.New("kvcache: the chunk changed on disk")
)

// slots keeps chunks in a folder of a few files, each a row of chunk-sized
// slots. When all are taken, the least recently used one is written over. That
// bounds the folder, and is far quicker than a file for each chunk.
type slots struct {
	*folder
	tracker    *tiering.MetricsTracker
	capacity   int
	chunkBytes int

	// mu is never held during I/O. Each change is reported under it, so the
	// tracker hears of them in the order in which they happened.
	mu    sync.Mutex
	index map[lookup.Key]*slot
	order evictionOrder
	taken int   // slots from this number on were never written
	freed []int // slots that were written, and hold nothing now
}

type slot struct {
	place
	number int
	sum    uint32
}

func openSlots(config Config, tracker *tiering.MetricsTracker) (*slots, error) {
	folder, err := makeFolder(config.Dir)
	if err != nil {
		return nil, err
	}
	s := &slots{folder: folder, tracker: tracker, capacity: config.DiskChunks, chunkBytes: config.ChunkBytes, index: map[lookup.Key]*slot{}}
	s.reportUsage()
	return s, nil
}

// locate deals runs of slots to the files in turn, so that files grow only as
// they fill and a transfer mostly stays in one.
func (s *slots) locate(number int) (file *os.File, offset int64) {
	const runSlots = 64
	run := number / runSlots
	return s.files[run%len(s.files)], int64(run/len(s.files)*runSlots+number%runSlots) * int64(s.chunkBytes)
}

func (s *slots) holds(key lookup.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index[key] != nil
}

// touch marks the keys that are here as used.
func (s *slots) touch(keys []lookup.Key, first recency) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, key := range keys {
		if at := s.index[key]; at != nil {
			at.touch(first - recency(i))
		}
	}
}

// read fills in a parcel's content. A chunk that cannot be read is lost.
func (s *slots) read(p *parcel) (moved bool, err error) {
	s.mu.Lock()
	at := s.index[p.key]
	s.mu.Unlock()
	if at == nil {
		return false, errEvicted
	}
	p.content = content{bytes: make([]byte, s.chunkBytes), sum: at.sum}
	file, offset := s.locate(at.number)
	if _, err = file.ReadAt(p.bytes, offset); err == nil && !p.intact() {
		err = errDamaged
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index[p.key] != at {
		return false, errEvicted // a write took the slot during the read
	}
	if err != nil {
		s.order.remove(&at.place)
		s.freed = append(s.freed, s.forget(p.key, tiering.Failed))
		return false, fmt.Errorf("reading %s: %w", file.Name(), err)
	}
	return true, nil
}

// write skips a chunk that another transfer has brought here in the meantime.
func (s *slots) write(p *parcel) (moved bool, err error) {
	if s.holds(p.key) {
		return false, nil
	}
	number := s.take()
	file, offset := s.locate(number)
	_, err = file.WriteAt(p.bytes, offset)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || s.index[p.key] != nil {
		s.freed = append(s.freed, number)
		return err == nil, err
	}
	at := &slot{place: place{key: p.key, used: p.used}, number: number, sum: p.sum}
	s.index[p.key] = at
	s.order.add(&at.place)
	s.tracker.ChunksStored(DiskTier, []lookup.Key{p.key})
	s.reportUsage()
	return true, nil
}

// take returns the number of a slot to write in, and evicts if it must.
func (s *slots) take() (number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.freed) > 0:
		number, s.freed = s.freed[len(s.freed)-1], s.freed[:len(s.freed)-1]
	case s.taken < s.capacity:
		number = s.taken
		s.taken++
	default:
		number = s.forget(s.order.removeOldest(), tiering.Evicted)
	}
	return number
}

// neverStored reports the keys of a refused or failed store that are not here.
func (s *slots) neverStored(keys []lookup.Key, why tiering.Loss) {
	s.mu.Lock()
	defer s.mu.Unlock()
	absent := slices.DeleteFunc(slices.Clone(keys), func(key lookup.Key) bool { return s.index[key] != nil })
	s.tracker.ChunksLost(DiskTier, absent, why)
}

func (s *slots) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, at := range s.index {
		s.freed = append(s.freed, at.number)
	}
	clear(s.index)
	s.order = nil
	s.tracker.TierCleared(DiskTier)
	s.reportUsage()
}

// forget returns the number of the slot that key had. The caller holds s.mu.
func (s *slots) forget(key lookup.Key, why tiering.Loss) (number int) {
	number = s.index[key].number
	delete(s.index, key)
	s.tracker.ChunksLost(DiskTier, []lookup.Key{key}, why)
	s.reportUsage()
	return number
}

func (s *slots) reportUsage() {
	s.tracker.SetUsage(DiskTier, tiering.Usage{Chunks: int64(len(s.index)), CapacityChunks: int64(s.capacity)})
}
