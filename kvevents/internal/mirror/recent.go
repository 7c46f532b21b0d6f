package mirror

// recent is a tier's latest traffic, in blocks. All of it is halved now and then.
type recent struct {
	stores, loads int
	// repeats are the stores of what it was believed to hold.
	repeats int
	// departed are RAM's stores of blocks that had just left the GPU, and offered is the computed blocks of prompts.
	departed, offered int
}

// minRecent is the fewest blocks that recent traffic spans, once there have been so many.
const minRecent = 4096

func (m *Mirror) age(t *Tier) {
	if r := &t.recent; max(r.stores, r.offered) > 2*max(minRecent, t.peak, 2*m.tiers[GPU].peak) {
		*r = recent{r.stores / 2, r.loads / 2, r.repeats / 2, r.departed / 2, r.offered / 2}
	}
}

func (m *Mirror) offered(blocks int) {
	m.tiers[RAM].recent.offered += blocks
	m.age(&m.tiers[RAM])
}

// judgeRepeats distrusts a tier while its repeated stores could put its loads off by a hundredth.
func (m *Mirror) judgeRepeats(t *Tier, stores, repeats int) {
	r := &t.recent
	r.stores, r.repeats = r.stores+stores, r.repeats+repeats
	m.age(t)
	m.distrusted &^= t.in
	if r.repeats > r.loads/100 && r.repeats > r.stores/1000 {
		m.distrusted |= t.in
	}
}

// WritesBack reports whether RAM takes most blocks only as the GPU evicts them.
func (m *Mirror) WritesBack() bool {
	r := &m.tiers[RAM].recent
	return m.SGLang && r.departed > r.stores/2
}

// StoresFew reports whether RAM passes over most of the prompts that are computed.
// Those that are still on the GPU may be stored yet.
func (m *Mirror) StoresFew() bool {
	t := &m.tiers[RAM]
	due := t.recent.offered - m.tiers[GPU].held
	return t.Seen && !t.incomplete && due > minRecent/4 && t.recent.stores < due/2
}
