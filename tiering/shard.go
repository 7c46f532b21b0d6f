package tiering

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/keyset"
)

const maxShards = 128

// cacheLine keeps apart what different cores write. It is two lines, because
// prefetchers fetch them in pairs.
type cacheLine [128]byte

// tally is what a shard has counted on one tier since a reader last drained it.
type tally struct {
	queries, hits, abandoned uint64
	syncDelay, asyncDelay    hist.Live
}

// newTallies leaves spare room at the end, away from the next allocation.
func newTallies(tiers int) []tally { return make([]tally, tiers, tiers+2) }

// A shard is one core's share of the lookups. One lock guards both its tallies
// and the state of its requests, so a lookup locks once and is never seen half done.
type shard struct {
	mu      sync.Mutex
	tallies []tally // of each tier; a reader swaps in empty ones
	tables  *keyset.Pool
	tracker *MetricsTracker
	// owner is the caller that picked the shard last, or crowded.
	owner atomic.Uintptr
	// spare is the latest finished state. It is quicker to reach than the pool.
	spare  atomic.Pointer[requestState]
	states sync.Pool
	_      cacheLine
}

// crowded is the owner of a shard where two cores met. It sends one elsewhere.
const crowded = 1

// shards hands each core its own shard. Any choice is correct; a good one is faster.
type shards struct {
	// local holds, on each P, the shard last used there: a sync.Pool is the
	// only per-core storage that Go offers.
	local sync.Pool
	// recent is the last pick of each caller, by hash. A scheduler that keeps its
	// shard finds it here, and saves the pool's 16 ns.
	recent  [256]atomic.Pointer[shard]
	all     []atomic.Pointer[shard] // each made on first use
	next    atomic.Uint32
	tracker *MetricsTracker
}

func (s *shards) init(t *MetricsTracker) {
	s.tracker = t
	s.all = make([]atomic.Pointer[shard], min(2*max(runtime.GOMAXPROCS(0), runtime.NumCPU()), maxShards))
}

func (s *shards) pick() *shard {
	// Goroutines have stacks of their own, so an address on it tells them apart.
	var onStack byte
	caller := uintptr(unsafe.Pointer(&onStack)) >> 10
	recent := &s.recent[uint32(caller)*0x9e3779b1>>24]
	last := recent.Load()
	if last != nil && last.owner.Load() == caller {
		return last
	}
	sh, _ := s.local.Get().(*shard)
	if sh == nil || sh.owner.Swap(caller) == crowded {
		sh = s.another()
	}
	s.local.Put(sh)
	if sh != last {
		recent.Store(sh)
	}
	return sh
}

func (s *shards) another() *shard {
	slot := &s.all[s.next.Add(1)%uint32(len(s.all))]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, &shard{tracker: s.tracker, tables: keyset.NewPool(), tallies: newTallies(len(s.tracker.labels))})
	}
	return slot.Load()
}

// lockNoting locks, and notes whether another core was there first.
func (sh *shard) lockNoting() {
	if !sh.mu.TryLock() {
		sh.owner.Store(crowded)
		sh.mu.Lock()
	}
}

// swapTallies trades empty tallies for the shard's, so that a reader holds the
// lock for a moment however much there is to read.
func (sh *shard) swapTallies(empty []tally) []tally {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	full := sh.tallies
	sh.tallies = empty
	return full
}

func (sh *shard) borrowState() *requestState {
	if s := sh.spare.Swap(nil); s != nil {
		return s
	}
	if s, ok := sh.states.Get().(*requestState); ok {
		return s
	}
	return newRequestState(sh)
}

func (sh *shard) returnState(s *requestState) {
	if !sh.spare.CompareAndSwap(nil, s) {
		sh.states.Put(s)
	}
}
