package contents

const (
	// Fewer keys than this are hashed again in less time than a memo is read.
	memoFrom = 48
	memoKeys = 32
)

// A memo lists the keys of one computation that the table follows. A host usually stores
// just the keys that it computed, and the memo spares hashing them all again.
type memo struct {
	of       outline
	followed [memoKeys]uint64
	count    int // It may pass memoKeys, and the memo is then of no use.
}

// An outline tells one run of keys from another, as each key names all before it.
type outline struct {
	first, middle, last uint64
	keys                int
}

func outlineOf(keys []uint64) outline {
	return outline{keys[0], keys[len(keys)/2], keys[len(keys)-1], len(keys)}
}

// newMemo needs the lock. It returns nil for a computation that is too short for one.
func (t *Table) newMemo(core int, keys []uint64) *memo {
	if len(keys) < memoFrom || t.probes == nil {
		return nil
	}
	m := &t.memos[core%Cores]
	m.of, m.count = outlineOf(keys), 0
	return m
}

func (m *memo) add(key uint64) {
	if m != nil {
		m.followed[m.count%memoKeys] = key
		m.count++
	}
}

// followedAmong returns those of the keys that a memo lists, in room, or else all of them.
func (t *Table) followedAmong(keys []uint64, room *[memoKeys]uint64) []uint64 {
	of := outlineOf(keys)
	t.lock()
	defer t.mu.Unlock()
	for i := range t.memos {
		if m := &t.memos[i]; m.of == of && m.count <= memoKeys {
			return room[:copy(room[:], m.followed[:m.count])]
		}
	}
	return keys
}
