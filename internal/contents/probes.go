package contents

import "github.com/tierstat/tierstat/internal/sample"

const (
	// A computation leaves a probe at its end, and one more for each probeSpacing
	// chunks, up to spreadProbes.
	probeSpacing = 8
	spreadProbes = 3
	// lives is how many newer probes one that has come back can keep out of its slot.
	lives = 3
)

// probes follows a few keys of every recent computation, chosen by their place in it.
// Like Estan and Varghese's "sample and hold", it keeps those that come back.
type probes struct {
	filter sample.Filter
	slots  [sample.FilterSlots]probe
}

type probe struct {
	fate
	tiers uint64 // a bit for each that holds it; past 64 tiers they share bits
	// unseen is the keys that came after it and before the next probe. A prompt that
	// has this probe and not the next one parts from the earlier prompt among them.
	unseen uint32
	lives  uint8
	taken  bool
}

// find returns the probe of a key, or nil.
func (p *probes) find(hash uint64) *probe {
	if p == nil || !p.filter.Has(hash) {
		return nil
	}
	return &p.slots[sample.FilterSlot(hash)]
}

func (p *probe) set(tier int, state State, now *present) {
	bit := uint64(1) << (tier % 64)
	p.change(tier, state, p.tiers&bit != 0, now)
	if p.tiers &^= bit; state == Held {
		p.tiers |= bit
	}
}

func (p *probes) clear(tier int, state State, now *present) {
	if p == nil {
		return
	}
	for i := range p.slots {
		// A probe that no tier has spoken of was probably stored before it was made.
		if s := &p.slots[i]; s.tiers>>(tier%64)&1 != 0 || s.taken && s.known == 0 {
			s.set(tier, state, now)
		}
	}
}

// add makes a probe of the first of some keys whose slot can be had, and returns its place.
// The keys after it are its unseen ones.
func (p *probes) add(keys []uint64, now *present) (place int) {
	for place = range min(len(keys), lives+1) {
		hash := sample.Hash(keys[place])
		s := &p.slots[sample.FilterSlot(hash)]
		if s.lives > 0 && place < len(keys)-1 {
			s.lives--
			continue
		}
		*s = probe{fate: fate{computed: now.call, awaited: true}, unseen: uint32(len(keys) - 1 - place), taken: true}
		p.filter.Put(hash)
		break
	}
	return place
}

// cover leaves probes among the keys that follow the last probe of a computation, or
// among all of them if last is nil. The first edge keys are that probe's unseen ones.
func (p *probes) cover(keys []uint64, last *probe, edge int, now *present) {
	if edge > 0 { // Each time that a prompt comes back, its unseen keys are halved.
		last.unseen = uint32(edge/2 + p.add(keys[edge/2:edge], now))
	}
	if keys = keys[edge:]; len(keys) == 0 {
		return
	}
	end := len(keys) - 1
	if spread := min(end/probeSpacing, spreadProbes); spread > 0 {
		// The first place varies, so that prompts of one shape are not all cut alike.
		step := (end + spread - 1) / spread
		for at := int(sample.Hash(uint64(now.call)) >> 32 * uint64(step) >> 32); at < end; at += step {
			p.add(keys[at:min(at+step, end)], now)
		}
	}
	p.add(keys[end:], now)
}
