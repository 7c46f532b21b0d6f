package mirror

import "github.com/tierstat/tierstat/kvevents/internal/events"

// Layout is what has been learned about how the engine arranges its cache.
type Layout struct {
	// BlockTokens is the size of a block on the GPU, or 0 while it is unknown.
	BlockTokens int
	// SGLang is whether the events are that engine's. Otherwise they are taken for vLLM's.
	SGLang bool
	// Group is the KV cache group that is followed. A hybrid model has a group for each
	// kind of layer, and their blocks have the same hashes.
	Group int32
	// FullAttention is whether that group is known to keep every block of a prompt.
	FullAttention bool
	// Hybrid is whether the engine has other groups too.
	Hybrid bool

	groupChosen bool
}

// learn reads a batch ahead. It reports whether what was counted before it were
// another group's blocks, or only parts of blocks.
func (l *Layout) learn(b *events.Batch) (regrouped, grown bool) {
	before := *l
	l.SGLang = l.SGLang || b.SGLang
	l.chooseGroup(b)
	if regrouped = before.groupChosen && before.Group != l.Group; regrouped {
		l.Hybrid, l.BlockTokens = true, 0
	}
	for i := range b.Events {
		if e := &b.Events[i]; int(e.BlockTokens) > l.BlockTokens && b.StoresOnGPU(e) && l.follows(e) {
			l.BlockTokens = int(e.BlockTokens)
		}
	}
	return regrouped, !regrouped && before.BlockTokens > 0 && l.BlockTokens > before.BlockTokens
}

// chooseGroup picks the first full-attention group, or else the first group.
func (l *Layout) chooseGroup(b *events.Batch) {
	for i := 0; i < len(b.Events) && !l.FullAttention; i++ {
		e := &b.Events[i]
		if e.Action != events.Stored || l.groupChosen && !e.FullAttention {
			continue
		}
		// A GPU that names no group has only group 0.
		if e.Group != events.NoGroup || b.Medium(e).GPU {
			l.Group, l.groupChosen, l.FullAttention = max(0, e.Group), true, e.FullAttention
		}
	}
}

// follows reports whether an event counts. Until a store has named a group, every event does.
func (l *Layout) follows(e *events.Event) bool {
	if e.Group == l.Group || e.Group == events.NoGroup || !l.groupChosen {
		return true
	}
	l.Hybrid = true
	return false
}
