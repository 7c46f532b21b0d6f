package contents

import "sync/atomic"

// Cores is how many cores can count without sharing memory. More take turns.
const Cores = 8

const (
	// A call that has to wait for the lock adds waitWeight to the crowd, and one that need
	// not takes 1 away. The table is crowded from crowdedAt until the crowd is gone.
	waitWeight, crowdedAt = 16, 1024
	// In a crowded table, one computation in so many leaves probes. Calls meet that often
	// only at hundreds of thousands a second, where a hot prompt still gets one at once.
	crowdedOneIn = 32
)

// bypass counts one core's computations that a crowded table did not need to see.
type bypass struct {
	calls, chunks atomic.Uint64
	_             [112]byte
}

// lock takes the lock, and notes whether it had to wait.
func (t *Table) lock() {
	if t.mu.TryLock() {
		if t.crowd == 1 {
			t.crowded.Store(false)
		}
		t.crowd = max(0, t.crowd-1)
		return
	}
	t.mu.Lock()
	if t.crowd = min(t.crowd+waitWeight, crowdedAt); t.crowd == crowdedAt && !t.crowded.Load() {
		t.crowded.Store(true)
	}
}

// leavesProbes reports whether this computation does.
func (t *Table) leavesProbes(core int) bool {
	return !t.crowded.Load() || t.bypass[core%Cores].calls.Add(1)%crowdedOneIn == 0
}

// readBypass needs the lock.
func (t *Table) readBypass() {
	for i := range t.bypass {
		t.tally.chunks[unprobed] += t.bypass[i].chunks.Swap(0)
	}
	if t.crowd = 0; t.crowded.Load() {
		t.crowded.Store(false)
	}
}
