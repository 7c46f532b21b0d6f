package contents_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/contents"
)

const tiers = 3

// engine is a table, and a plain model of what each of its tiers last did with each text.
type engine struct {
	*contents.Table
	causes *contents.Causes
	last   map[int][tiers]contents.State
	want   map[string]float64
}

func newEngine(shared *contents.Shared) *engine {
	e := &engine{contents.NewTable(tiers, 1<<30, func() time.Duration { return 0 }), contents.NewCauses(), map[int][tiers]contents.State{}, map[string]float64{}}
	e.Join(shared)
	return e
}

func (e *engine) cause(text int) (cause contents.State) {
	for _, state := range e.last[text] {
		if cause != contents.Held {
			cause = cmp.Or(state, cause)
		}
	}
	return cause
}

// set returns the text's cause if the engine held it until now and no longer does.
func (e *engine) set(text, tier int, state contents.State) (lost contents.State) {
	held, last := e.cause(text) == contents.Held, e.last[text]
	last[tier] = state
	if e.last[text] = last; held && e.cause(text) != contents.Held {
		return e.cause(text)
	}
	return contents.Unknown
}

func (e *engine) read() (got map[string]float64, held [tiers]float64) {
	var tally contents.Tally
	sampled := make([]contents.TierTally, tiers)
	gap := e.Read(&tally, sampled)
	e.causes.Add(&tally, gap, e.SharedGap())
	got = map[string]float64{}
	for cause, chunks := range e.causes.Counts {
		got[contents.State(cause).Cause()] += float64(chunks)
	}
	for tier := range held {
		held[tier] = float64(sampled[tier].Held) * gap
	}
	return got, held
}

// play makes random calls on engines that share a fleet if they are several. Each
// cause's share may be off by tolerance, and so may the share of the keys that a tier holds.
func play(t *testing.T, seed uint64, engines, texts, length int, tolerance float64) {
	random, lastLoss := rand.New(rand.NewPCG(seed, 1)), map[int]contents.State{}
	var shared *contents.Shared
	if engines > 1 {
		shared = contents.NewShared()
	}
	all := make([]*engine, engines)
	for i := range all {
		all[i] = newEngine(shared)
	}
	keys := make([]uint64, length)
	for range 8 * texts * engines {
		e, text, tier := all[random.IntN(engines)], random.IntN(texts), random.IntN(tiers)
		for i := range keys {
			keys[i] = seed<<48 + uint64(text)<<20 + uint64(i)
		}
		switch luck := random.IntN(10); {
		case random.IntN(texts) == 0:
			e.Clear(tier, contents.Cleared)
			for text, last := range e.last {
				if last[tier] == contents.Held {
					lastLoss[text] = cmp.Or(e.set(text, tier, contents.Cleared), lastLoss[text])
				}
			}
		case luck < 6:
			state := []contents.State{contents.Held, contents.Held, contents.Evicted, contents.Expired, contents.Refused, contents.Failed}[luck]
			e.Set(tier, keys, state)
			lastLoss[text] = cmp.Or(e.set(text, tier, state), lastLoss[text])
		default:
			e.Compute(0, keys, contents.Never)
			cause := e.cause(text)
			if cause != contents.Held && slices.ContainsFunc(all, func(other *engine) bool { return other.cause(text) == contents.Held }) {
				cause = contents.Elsewhere
			}
			e.want[cmp.Or(cause, lastLoss[text]).Cause()] += float64(length)
		}
		if random.IntN(200) == 0 {
			e.read()
		}
	}
	for _, e := range all {
		got, held := e.read()
		var wantAll, gotAll float64
		for cause := range got {
			wantAll, gotAll = wantAll+e.want[cause], gotAll+got[cause]
		}
		require.InDelta(t, wantAll, gotAll, 0)
		for cause := range got {
			require.InDelta(t, e.want[cause], got[cause], tolerance*wantAll, "seed %d: %s", seed, cause)
		}
		for tier := range held {
			want := 0.0
			for _, last := range e.last {
				if last[tier] == contents.Held {
					want += float64(length)
				}
			}
			require.InDelta(t, want, held[tier], tolerance*float64(texts*length))
		}
	}
}

func TestATableThatFollowsEveryKeyAgreesWithAPlainModel(t *testing.T) {
	for seed := range uint64(12) {
		play(t, seed, 1+int(seed%3), 150, 1+int(seed), 0)
	}
}

func TestASampledTableIsWithinTwoPointsOfAPlainModel(t *testing.T) {
	for seed := range uint64(2) {
		play(t, seed, 1+int(seed), 2000, 100, 0.02)
	}
}

func TestCoresThatCrowdATableLoseNoChunkAndStillSeeAHotPrompt(t *testing.T) {
	const cores, calls = 4, 20_000
	e := newEngine(nil)
	e.Coarsen(20)
	hot := []uint64{1, 2, 3, 4}
	e.Set(1, hot, contents.Held)
	var all sync.WaitGroup
	for core := range cores {
		all.Go(func() {
			for i := range uint64(calls) {
				e.Compute(core, []uint64{uint64(core+1)<<32 + i}, contents.Never)
				e.Compute(core, hot, contents.Never)
			}
		})
	}
	all.Wait()
	got, _ := e.read()
	require.InDelta(t, 5*cores*calls, got["new"]+got["unused"], 0)
	require.InEpsilon(t, 4*cores*calls, got["unused"], 0.01)
}
