package contents

import "github.com/tierstat/tierstat/internal/sample"

// A guess is what the probes say of a computed chunk. Those below onEdge are the cause
// of the next probe in its prompt. Those from onEdge on are for the chunks after the
// last probe that may or may not share its cause.
type guess = State

const (
	onEdge guess = States
	// pastEdge is for the chunks after those, and unprobed for a prompt with no probe.
	pastEdge = 2 * States
	unprobed = pastEdge + 1
	guesses  = unprobed + 1
)

// Tally is what a table has seen of some computed chunks.
type Tally struct {
	// Calls is the requests that computed any.
	Calls  uint64
	chunks [guesses]uint64
	// sampled is the chunks that the sample found, by guess and by true cause. shared is
	// those that the fleet's sample found, by this engine's cause and by the fleet's.
	sampled [guesses]shares
	shared  [States]shares
	// Samples is the sampled keys, and Early those of them that were held only because
	// they had been stored before their own request said anything.
	Samples, Early uint64
}

// Compute records that keys had to be computed for a request that looked at the given moment.
func (t *Table) Compute(keys []uint64, looked Moment) {
	picks := sample.PickOrMatch(keys, t.Shift(), t.filter.Load(), sample.Room(len(keys)))
	t.mu.Lock()
	t.now.call, t.now.inUse = t.now.call+1, uint16(t.inUse.Load())
	t.tally.Calls++

	// Each key names its prefix, so a probe speaks for the keys before it.
	var last *probe
	var lastCause State
	covered := 0
	for place, hash := range picks.All() {
		if p := t.probes.find(hash); p != nil {
			lastCause, _ = p.compute(looked, &t.now)
			t.tally.chunks[lastCause] += uint64(place + 1 - covered)
			t.sample(&picks, covered, place+1, lastCause, looked)
			last, covered, p.lives = p, place+1, lives
		}
	}
	edge, rest := 0, unprobed
	if last != nil {
		edge, rest = int(min(int64(last.unseen), int64(len(keys)-covered))), pastEdge
		t.tally.chunks[onEdge+lastCause] += uint64(edge)
		t.sample(&picks, covered, covered+edge, onEdge+lastCause, looked)
	}
	t.tally.chunks[rest] += uint64(len(keys) - covered - edge)
	t.sample(&picks, covered+edge, len(keys), rest, looked)
	if t.probes != nil {
		t.probes.cover(keys[covered:], last, edge, &t.now)
	}
	t.mu.Unlock()
}

// sample finds the true cause of the sampled keys from one place up to another.
func (t *Table) sample(picks *sample.Picks, from, to int, guessed guess, looked Moment) {
	if !picks.AnySampled() {
		return
	}
	for _, hash := range picks.Between(from, to) {
		i := t.follow(hash)
		if i < 0 {
			continue
		}
		key := &t.rows.all[i].of
		cause, early := key.compute(looked, &t.now)
		t.tally.sampled[guessed][cause] += t.gap()
		if t.tally.Samples++; early {
			t.tally.Early++
		}
		if inFleet, gap := t.shared.cause(hash, cause, key.held()); gap > 0 {
			t.tally.shared[cause][inFleet] += gap
		}
	}
}
