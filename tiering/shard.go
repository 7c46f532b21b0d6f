package tiering

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/keyset"
)

const maxShards = 64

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
	mu       sync.Mutex
	tallies  []tally      // of each tier; a reader swaps in empty ones
	served   servedTotals // since a reader last came
	lastText text
	index    int
	tables   *keyset.Pool
	tracker  *MetricsTracker
	// crowded is set when two cores meet here, and sends the next one elsewhere.
	crowded atomic.Bool
	// spare is the latest finished state. It is quicker to reach than the pool.
	spare  atomic.Pointer[requestState]
	states sync.Pool
	_      cacheLine
}

// shards hands each core its own shard. Any choice is correct; a good one is faster.
type shards struct {
	// local holds, on each P, the shard last used there: a sync.Pool is the
	// only per-core storage that Go offers.
	local   sync.Pool
	all     []atomic.Pointer[shard] // each made on first use
	next    atomic.Uint32
	tables  keyset.Reserve
	tracker *MetricsTracker
}

func (s *shards) init(t *MetricsTracker) {
	s.tracker = t
	s.all = make([]atomic.Pointer[shard], min(2*max(runtime.GOMAXPROCS(0), runtime.NumCPU()), maxShards))
}

func (s *shards) pick() *shard {
	sh, _ := s.local.Get().(*shard)
	if sh == nil || sh.crowded.Load() && sh.crowded.Swap(false) {
		sh = s.another()
	}
	s.local.Put(sh)
	return sh
}

func (s *shards) another() *shard {
	index := int(s.next.Add(1) % uint32(len(s.all)))
	slot := &s.all[index]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, &shard{index: index, tracker: s.tracker, tables: keyset.NewPool(&s.tables), tallies: newTallies(len(s.tracker.labels))})
	}
	return slot.Load()
}

// lockNoting locks, and notes whether another core was there first.
func (sh *shard) lockNoting() {
	if !sh.mu.TryLock() {
		sh.crowded.Store(true)
		sh.mu.Lock()
	}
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
