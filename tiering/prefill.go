package tiering

import "github.com/tierstat/tierstat/lookup"

// Prefill adds up what a prompt gets from cache over the steps of a chunked prefill,
// or of loads that span steps. It is for one goroutine. Begin with the prompt:
//
//	prefill := tiering.Prefill{Keys: keys, Tokens: len(prompt), ChunkTokens: 16}
type Prefill struct {
	// Keys are all of the prompt's chunks, as given to [Request.Touch].
	Keys []lookup.Key
	// Tokens is the length of the prompt, and ChunkTokens that of a chunk.
	Tokens, ChunkTokens int
	// Class is as in [Reuse].
	Class string

	// found has the tier of each chunk, from 1 for the device, or 0 if none delivered it.
	found []uint16
}

// Found notes that a tier or the [Device] delivered the chunks from Keys[first] on. A chunk
// counts for the first tier that is named for it, so a step may repeat what an earlier one
// found. Do not name the chunks that an earlier step computed. Chunks past the prompt's
// end are ignored, and so is a tier that no tracker can have.
func (p *Prefill) Found(tier, first, chunks int) {
	if p == nil || tier < Device || tier > maxTiers || first < 0 || first >= len(p.Keys) || chunks <= 0 {
		return
	}
	end := first + min(chunks, len(p.Keys)-first)
	p.found = append(p.found, make([]uint16, max(0, end-len(p.found)))...)
	for i := first; i < end; i++ {
		if p.found[i] == 0 {
			p.found[i] = uint16(tier - Device + 1)
		}
	}
}

// Reuse returns the sum for [Request.Served]. Every chunk that was not found counts as computed.
func (p *Prefill) Reuse() Reuse {
	if p == nil {
		return Reuse{}
	}
	reuse, left := Reuse{Tokens: p.Tokens, Class: p.Class}, max(0, p.Tokens)
	for i, key := range p.Keys {
		tokens := min(max(0, p.ChunkTokens), left)
		left -= tokens
		if i >= len(p.found) || p.found[i] == 0 {
			reuse.Computed = append(reuse.Computed, key)
		} else if tier := int(p.found[i]) - 1 + Device; tier == Device {
			reuse.Device += tokens
		} else {
			reuse.Tiers = append(reuse.Tiers, make([]int, max(0, tier+1-len(reuse.Tiers)))...)
			reuse.Tiers[tier] += tokens
		}
	}
	return reuse
}
