package kvevents

import (
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/kvevents/internal/events"
	"github.com/tierstat/tierstat/tiering"
)

// seeds notices that an engine hashes text differently from the rest of its fleet. Such
// engines share no key, which would look like perfect routing.
type seeds struct {
	board  *board // nil outside a fleet
	self   *poster
	posted bool
}

// poster is one run of one engine. Other engines read and set its flags.
type poster struct {
	// agrees is whether it has had a hash in common with another engine.
	agrees atomic.Bool
	// differs is whether it has given an opening another hash than another engine did.
	differs atomic.Bool
	gone    atomic.Bool
	// compared counts its posts that replaced another engine's. Only its own observer uses it.
	compared int
}

// board has what a fleet's engines saw last: openings with their hashes, and the blocks
// at which prompts branch. A popular prefix is stored once, but is a parent again and again.
type board struct {
	mu      sync.Mutex
	posts   [1 << 12]post
	posters atomic.Int64 // the members that have posted
}

type post struct {
	key, hash uint64
	by        *poster
}

// boardKey finds the board among what a fleet keeps for its members.
type boardKey struct{}

func (s *seeds) join(fleet *tiering.Fleet) {
	if s.board != nil {
		s.self.gone.Store(true)
		if s.posted {
			s.board.posters.Add(-1)
		}
	}
	if *s = (seeds{}); fleet == nil {
		return
	}
	extra := &(*ledger.Fleet)(fleet).Extra
	shared, found := extra.Load(boardKey{})
	if !found {
		shared, _ = extra.LoadOrStore(boardKey{}, new(board))
	}
	s.board, _ = shared.(*board)
	s.self = new(poster)
}

// restart begins again, because a new process may have a new seed.
func (s *seeds) restart() {
	if s.board != nil {
		s.self.gone.Store(true)
		s.self = new(poster)
	}
}

func (s *seeds) compare(b *events.Batch, group int32) {
	if s.board == nil {
		return
	}
	for i := range b.Events {
		e := &b.Events[i]
		// A single block after another is nearly always generated text, which no other engine has.
		if hashes := b.Hashes(e); b.StoresOnGPU(e) && max(0, e.Group) == group && (!e.HasParent || len(hashes) > 1) {
			s.post(e, hashes[0])
		}
	}
}

func (s *seeds) post(e *events.Event, first uint64) {
	p := post{key: first, hash: first, by: s.self}
	if e.HasParent {
		p.key, p.hash = e.Parent, e.Parent
	}
	if !s.posted {
		s.posted = true
		s.board.posters.Add(1)
	}
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	if s.board.swap(p); e.Opening != 0 {
		s.board.swap(post{key: uint64(e.Opening), hash: first, by: s.self})
	}
}

func (b *board) swap(p post) {
	slot := &b.posts[p.key%uint64(len(b.posts))]
	if other := slot.by; other != nil && other != p.by && !other.gone.Load() {
		p.by.compared++
		switch {
		case slot.key != p.key:
		case slot.hash == p.hash:
			other.agrees.Store(true)
			p.by.agrees.Store(true)
		default:
			other.differs.Store(true)
			p.by.differs.Store(true)
		}
	}
	*slot = p
}

// othersPublish reports whether another member of the fleet announces its blocks.
func (s *seeds) othersPublish() bool {
	return s.board != nil && (s.board.posters.Load() > 1 || s.board.posters.Load() == 1 && !s.posted)
}

// enoughCompared is how many of an engine's posts must meet another's, with no hash in common, to raise a doubt.
const enoughCompared = 500

// differ reports whether the engine's hashes seem to be its own. After a late join the
// openings of popular prompts are never seen, and having no hash in common is the only sign.
func (s *seeds) differ(joinedLate bool) bool {
	if !s.othersPublish() || s.self.agrees.Load() {
		return false
	}
	return s.self.differs.Load() || joinedLate && s.self.compared >= enoughCompared
}
