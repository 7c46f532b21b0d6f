package kvcache

import (
	"errors"
	"os"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tierstat/tierstat/lookup"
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
	capacity   int
	chunkBytes int

	// mu is never held during I/O.
	mu    sync.Mutex
	index *simplelru.LRU[lookup.Key, slot]
	taken int   // slots from this number on were never written
	freed []int // slots whose chunk was damaged, or never got there
}

type slot struct {
	number int
	sum    uint32
}

func openSlots(parent string, capacity, chunkBytes int) (*slots, error) {
	index, err := simplelru.NewLRU[lookup.Key, slot](capacity, nil)
	if err != nil {
		return nil, err
	}
	folder, err := makeFolder(parent)
	if err != nil {
		return nil, err
	}
	return &slots{folder: folder, capacity: capacity, chunkBytes: chunkBytes, index: index}, nil
}

// locate deals runs of slots to the files in turn, so that files grow only as
// they fill and a transfer mostly stays in one.
func (s *slots) locate(number int) (file *os.File, offset int64) {
	const runSlots = 64
	run := number / runSlots
	return s.files[run%len(s.files)], int64(run/len(s.files)*runSlots+number%runSlots) * int64(s.chunkBytes)
}

// touch reports whether key is here, and marks it as recently used.
func (s *slots) touch(key lookup.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.index.Get(key)
	return found
}

func (s *slots) read(key lookup.Key, into *content) error {
	s.mu.Lock()
	at, found := s.index.Peek(key)
	s.mu.Unlock()
	if !found {
		return errEvicted
	}
	*into = content{bytes: make([]byte, s.chunkBytes), sum: at.sum}
	file, offset := s.locate(at.number)
	_, err := file.ReadAt(into.bytes, offset)
	if err == nil && !into.intact() {
		err = errDamaged
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if now, found := s.index.Peek(key); !found || now != at {
		return errEvicted // a write took the slot during the read
	}
	if err != nil {
		s.index.Remove(key)
		s.freed = append(s.freed, at.number)
	}
	return err
}

func (s *slots) write(key lookup.Key, from *content) error {
	number := s.take()
	file, offset := s.locate(number)
	_, err := file.WriteAt(from.bytes, offset)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || s.index.Contains(key) {
		s.freed = append(s.freed, number)
	} else {
		s.index.Add(key, slot{number: number, sum: from.sum})
	}
	return err
}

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
		_, oldest, _ := s.index.RemoveOldest()
		number = oldest.number
	}
	return number
}
