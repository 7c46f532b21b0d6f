package contents

import "github.com/tierstat/tierstat/internal/sample"

// A guess is what the probes say of a computed chunk. Those below onEdge are the cause
// of the next probe in its prompt. Those from onEdge on are for the few chunks after
// the last probe that may or may not have come with it before.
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
	Evidence
	// Held is the sampled keys that any tier holds.
	Held   int
	chunks [guesses]uint64
	// sampled is the chunks that the sample found, by guess and by true cause. shared is
	// those that the fleet's sample found, by this engine's cause and by the fleet's.
	sampled [guesses]shares
	shared  [States]shares
}

// Evidence shows whether a host's calls fit together. But for Calls, it counts sampled keys.
type Evidence struct {
	// Calls is the requests that computed any chunks, and Samples the keys that they computed.
	Calls, Samples uint64
	// Of those, Early were held only because they were stored before their own request said
	// anything. Fresh were not known at all.
	Early, Fresh uint64
	// Met is the keys that were both computed and stored, and Arrivals those that an upper tier
	// stored although they had not just been computed.
	Met, Arrivals uint64
}

// Add adds more to e.
func (e *Evidence) Add(more *Evidence) {
	*e = Evidence{e.Calls + more.Calls, e.Samples + more.Samples, e.Early + more.Early, e.Fresh + more.Fresh, e.Met + more.Met, e.Arrivals + more.Arrivals}
}

// Compute records that keys had to be computed for a request that looked at the given moment.
// Callers that run at the same time should give different numbers as core.
func (t *Table) Compute(core int, keys []uint64, looked Moment) {
	picks := sample.Pick(keys, t.Shift(), t.filter.Load(), sample.Room(len(keys)))
	leavesProbes := t.leavesProbes(core)
	if !leavesProbes && !picks.Any() {
		t.bypass[core%Cores].chunks.Add(uint64(len(keys)))
		return
	}
	t.lock()
	t.now.call, t.now.inUse = t.now.call+1, uint16(t.inUse.Load())
	t.tally.Calls++

	// Each key names its prefix, so a probe speaks for the keys before it.
	var last *probe
	var lastCause State
	covered, memo := 0, t.newMemo(core, keys)
	for place, hash := range picks.All() {
		memo.add(keys[place])
		if p := t.probes.find(hash); p != nil {
			lastCause, _ = p.compute(looked, &t.now)
			t.guess(&picks, covered, place+1, lastCause, looked)
			last, covered, p.lives = p, place+1, lives
		}
	}
	rest := unprobed
	if last != nil {
		sure, possible := last.shares(keys[covered:])
		t.guess(&picks, covered, covered+sure, lastCause, looked)
		t.guess(&picks, covered+sure, covered+possible, onEdge+lastCause, looked)
		// Next time, a probe on the last sure key finds the edge more closely.
		if sure == 0 {
			last.follow(keys[covered : covered+possible])
		} else {
			t.probes.add(keys[covered+sure-1:covered+possible], &t.now, memo)
		}
		covered, rest = covered+possible, pastEdge
	}
	t.guess(&picks, covered, len(keys), rest, looked)
	if t.probes != nil && leavesProbes {
		t.probes.cover(keys[covered:], last == nil, &t.now, memo)
	}
	t.mu.Unlock()
}

// guess counts the keys from one place up to another, and finds the true cause of the sampled ones.
func (t *Table) guess(picks *sample.Picks, from, to int, guessed guess, looked Moment) {
	if t.tally.chunks[guessed] += uint64(to - from); !picks.AnySampled() {
		return
	}
	for place, hash := range picks.Between(from, to) {
		i := t.follow(hash)
		if i < 0 {
			continue
		}
		key := &t.rows.all[i].of
		cause, early := key.compute(looked, &t.now)
		if cause == NeverStored && place == picks.Len()-1 {
			cause = Raced // A prompt's last chunk may be too short to store, which no policy would change.
		}
		t.tally.sampled[guessed][cause] += t.rows.gap()
		if t.tally.Samples++; early {
			t.tally.Early++
		} else if cause == Unknown {
			t.tally.Fresh++
		}
		if key.known > 0 {
			t.tally.Met++
		}
		if inFleet, gap := t.shared.cause(hash, cause, key.held()); gap > 0 {
			t.tally.shared[cause][inFleet] += gap
		}
	}
}
