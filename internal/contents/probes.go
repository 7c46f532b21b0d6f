package contents

import "github.com/tierstat/tierstat/internal/sample"

const (
	// A computation leaves a probe at each end, and between them one more for each
	// probeSpacing chunks, up to spreadProbes.
	probeSpacing = 12
	spreadProbes = 2
	// A probe remembers a byte of each of so many keys that follow it.
	trailBytes = 8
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
	// span is the keys that came after it and before the next probe, and trail has a byte of
	// some of them, evenly spaced. They show where a later prompt parts from this one.
	trail uint64
	span  uint32
	lives uint8
	taken bool
}

func trailByte(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> 56 }

// trailPlace returns the place of the key that a byte of a trail is from.
func trailPlace(i, span int) int { return int((uint64(i+1)*uint64(span) - 1) / trailBytes) }

func (p *probe) follow(after []uint64) {
	trail := uint64(0)
	for i := trailBytes - 1; i >= 0 && len(after) > 0; i-- {
		trail = trail<<8 | trailByte(after[trailPlace(i, len(after))])
	}
	p.trail, p.span = trail, uint32(len(after))
}

// shares returns how many of the keys after the probe are surely those that it was made
// with, and how many may be.
func (p *probe) shares(after []uint64) (sure, possible int) {
	for i := 0; i < trailBytes && p.span > 0; i++ {
		place := trailPlace(i, int(p.span))
		if place >= len(after) || trailByte(after[place]) != p.trail>>(8*i)&0xff {
			return sure, min(place, len(after))
		}
		sure = place + 1
	}
	return sure, sure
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

// add makes a probe of the first of some keys whose slot can be had. The rest are its span.
func (p *probes) add(keys []uint64, now *present, memo *memo) {
	for place := range min(len(keys), lives+1) {
		hash := sample.Hash(keys[place])
		s := &p.slots[sample.FilterSlot(hash)]
		if s.lives > 0 && place < len(keys)-1 {
			s.lives--
			continue
		}
		*s = probe{}
		s.computed, s.awaited, s.taken = now.call, true, true
		s.follow(keys[place+1:])
		p.filter.Put(hash)
		memo.add(keys[place])
		return
	}
}

// cover leaves probes among keys that have none. start is whether they begin a computation.
func (p *probes) cover(keys []uint64, start bool, now *present, memo *memo) {
	if len(keys) == 0 {
		return
	}
	end := len(keys) - 1
	first := end
	if spread := min(end/probeSpacing, spreadProbes); spread > 0 {
		// The first place varies, so that prompts of one shape are not all cut alike.
		step := (end - 2 + spread) / spread
		first = 1 + int(sample.Hash(uint64(now.call))>>32*uint64(step)>>32)
		for at := first; at < end; at += step {
			p.add(keys[at:min(at+step, end)], now, memo)
		}
	}
	if start && first > 0 {
		p.add(keys[:first], now, memo)
	}
	p.add(keys[end:], now, memo)
}
