package kvevents

import (
	"math"
	"time"

	"github.com/tierstat/tierstat/kvevents/internal/mirror"
)

// served is what the engine's own counters say, added up over its restarts.
type served struct {
	latest Counters // its Time is zero until the first reading
	totals tokens
	cached [mirror.MaxTiers]uint64 // by the mirror's tiers
	// These are the parts of them that came with the first reading.
	pastPrompt uint64
	pastCached [mirror.MaxTiers]uint64
}

// tokens are totals of the engine's counts. lower came from below the GPU.
type tokens struct{ prompt, device, lower uint64 }

func (t tokens) minus(earlier tokens) tokens {
	return tokens{t.prompt - earlier.prompt, t.device - earlier.device, t.lower - earlier.lower}
}

// lacked is the prompt tokens that the GPU did not have.
func (t tokens) lacked() float64 { return max(0, float64(t.prompt)-float64(t.device)) }

func (s *served) known() bool { return !s.latest.Time.IsZero() }

func (c *Counters) counts() [7]*uint64 {
	return [...]*uint64{&c.PromptTokens, &c.DeviceTokens, &c.HostTokens, &c.StorageTokens, &c.PeerTokens, &c.ExternalTokens, &c.UnsplitTokens}
}

// startJitter is how far a process's start time moves as its host's clock is adjusted.
const startJitter = 5 * time.Second

// advance takes in a reading, and returns the tokens that were counted since the last.
func (s *served) advance(c Counters) (added Counters, restarted bool) {
	earlier := s.latest
	s.latest, added = c, c
	newProcess := !c.Started.IsZero() && !earlier.Started.IsZero() && c.Started.Sub(earlier.Started).Abs() > startJitter
	if newProcess || c.PromptTokens < earlier.PromptTokens {
		return added, true
	}
	// A count that one reading lacks keeps its value, or the next reading would count all of it again.
	for i, before := range earlier.counts() {
		count := s.latest.counts()[i]
		*count = max(*count, *before)
		*added.counts()[i] = *count - *before
	}
	return added, false
}

func (o *Observer) takeCounters(c Counters) {
	s, a, m := &o.served, o.account, o.mirror
	first := !s.known()
	added, restarted := s.advance(c)
	// Events can say where tokens came from only if they cover the same time.
	covered := a.lacked > 0 && (!first || !m.JoinedLate())
	if restarted && a.lacked == 0 {
		a.overlap.beginAt(s.totals)
	}
	o.setCapacities()

	if covered {
		loaded := s.matchLoads(added.UnsplitTokens, a)
		s.totals.lower += loaded
		added.DeviceTokens, added.UnsplitTokens = added.DeviceTokens+added.UnsplitTokens-loaded, 0
	}
	s.totals.prompt += added.PromptTokens
	s.totals.device += added.DeviceTokens + added.UnsplitTokens
	s.totals.lower += added.HostTokens + added.StorageTokens + added.PeerTokens + added.ExternalTokens
	a.overlap.read(a.standing(s.totals), m.JoinedLate())
	o.compare()

	s.cached[mirror.GPU] += added.DeviceTokens
	s.cached[mirror.RAM] += added.HostTokens
	if added.StorageTokens > 0 {
		s.cached[m.SomeStorage()] += added.StorageTokens
	}
	s.credit("peer", added.PeerTokens, m)
	s.credit("unknown", added.UnsplitTokens, m)
	if covered {
		added.ExternalTokens -= s.matchLoads(added.ExternalTokens, a)
	}
	if covered && m.Tiers()[mirror.RAM].Seen && !a.verdict.unseenLoads {
		s.cached[mirror.RAM] += added.ExternalTokens // Events miss a few loads.
	} else {
		s.credit("external", added.ExternalTokens, m)
	}
	if first {
		s.pastPrompt, s.pastCached = s.totals.prompt, s.cached
	}
}

// credit counts tokens from a place that only the engine's counters name.
func (s *served) credit(name string, tokens uint64, m *mirror.Mirror) {
	if tokens == 0 {
		return
	}
	tier := mirror.MaxTiers - 1
	if t := m.Storage(name); t != nil {
		tier = t.Number()
	}
	s.cached[tier] += tokens
}

// matchLoads credits up to so many tokens to the tiers from which events show loads that
// the engine had not counted yet. It returns how many.
func (s *served) matchLoads(tokens uint64, a *account) (credited uint64) {
	var open [mirror.MaxTiers]uint64
	all := uint64(0)
	for tier, blocks := range a.loaded {
		open[tier] = blocks*uint64(a.blockTokens) - a.matched[tier]
		all += open[tier]
	}
	share := min(1, float64(tokens)/float64(max(1, all)))
	for tier := range open {
		part := min(uint64(math.Ceil(float64(open[tier])*share)), open[tier], tokens-credited)
		s.cached[tier], a.matched[tier], credited = s.cached[tier]+part, a.matched[tier]+part, credited+part
	}
	return credited
}

// setCapacities passes on the engine's sizes, unless they are of other blocks than those that are followed.
func (o *Observer) setCapacities() {
	c := &o.served.latest
	for tier, blocks := range [...]int64{mirror.GPU: c.DeviceBlocks, mirror.RAM: c.HostBlocks} {
		if o.mirror.Hybrid || c.BlockTokens != o.account.blockTokens {
			blocks = 0
		}
		o.mirror.Tiers()[tier].Capacity = int(min(max(0, blocks), math.MaxInt32))
	}
}
