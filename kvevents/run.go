package kvevents

// run is a row of events that are handled as one. Engines often send an event
// for each block, and vLLM sends those of a lower tier in no order.
type run struct {
	first  event
	tier   *tier // nil if there is no run
	hashes []uint64
}

// width is how many hashes the first event has.
func (r *run) width() int { return int(r.first.end - r.first.first) }

func (o *Observer) extendRun(e *event, t *tier, hashes []uint64) {
	r := &o.run
	continues := t == r.tier && e.action == r.first.action
	switch {
	case !continues, e.action == removed:
	case t == o.device: // SGLang sends a prompt's blocks one by one.
		continues = len(hashes) == 1 && r.width() == 1 && e.hasParent && e.parent == r.hashes[len(r.hashes)-1]
	default:
		continues = len(hashes) == r.width() && e.blockTokens == r.first.blockTokens && e.hasTokens == r.first.hasTokens
	}
	if !continues {
		o.finishRun()
		r.first, r.tier = *e, t
	}
	r.hashes = append(r.hashes, hashes...)
}

func (o *Observer) finishRun() {
	r := &o.run
	if r.tier == nil {
		return
	}
	r.tier.held.prefetch(r.hashes)
	switch {
	case r.first.action == removed:
		o.removed(r.tier, r.hashes)
	case r.tier == o.device:
		o.storedOnDevice(r)
	default:
		o.storedBelow(r)
	}
	r.tier.seen, r.tier.peak = true, max(r.tier.peak, r.tier.held.len)
	r.tier, r.hashes, o.changed = nil, emptied(r.hashes), emptied(o.changed)
}
