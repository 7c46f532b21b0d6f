package kvevents

// group is the KV cache group that an observer follows. A hybrid model has a
// group for each kind of layer, and their blocks have the same hashes. Only a
// full-attention group keeps every block of a prompt.
type group struct {
	index  int32
	chosen bool
	// final is whether the group is known to have full attention.
	final bool
	// hybrid is whether the engine has other groups too.
	hybrid bool
}

// choose picks the batch's first full-attention group, or else its first group.
// It reports whether that replaces an earlier batch's choice.
func (g *group) choose(b *Batch) (replaced bool) {
	before := *g
	for i := 0; i < len(b.events) && !g.final; i++ {
		e := &b.events[i]
		if e.action != stored || g.chosen && !e.fullAttention {
			continue
		}
		// A GPU that names no group has only group 0.
		if e.group != noGroup || onDevice(b.media[e.medium]) {
			g.index, g.chosen, g.final = max(0, e.group), true, e.fullAttention
		}
	}
	replaced = before.chosen && before.index != g.index
	g.hybrid = g.hybrid || replaced
	return replaced
}

// follows reports whether an event counts. Until a store has named a group, every event does.
func (g *group) follows(e *event) bool {
	if e.group == g.index || e.group == noGroup || !g.chosen {
		return true
	}
	g.hybrid = true
	return false
}
