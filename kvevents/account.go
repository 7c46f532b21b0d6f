package kvevents

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/kvevents/internal/mirror"
	"github.com/tierstat/tierstat/metrics"
)

// account is what has been counted from events with blocks of one size.
type account struct {
	observer *Observer
	ledger   *ledger.Ledger
	sheet    *ledger.Sheet
	start    time.Time
	// blockTokens is 0 while it is unknown.
	blockTokens int
	sizes       []int64 // of the curve

	// lacked counts the blocks that entered the GPU, and parts the stores that brought them.
	lacked, parts uint64
	// generated counts those of the blocks that miss at every size, and take no room in the curve's caches.
	generated uint64
	// computed and loaded count those of the blocks whose source is known.
	computed uint64
	loaded   [mirror.MaxTiers]uint64

	// matched is the tokens of those loads that the engine's counters have confirmed.
	matched [mirror.MaxTiers]uint64
	overlap overlap
	verdict verdict
	engine  Engine // as the sheet has it
}

// usualBlockTokens stands in for the size of a block until it is known.
const usualBlockTokens = 16

// minShift samples blocks of a few tokens from the start, so that a token costs no more than in usual ones.
func minShift(blockTokens int) uint32 {
	if blockTokens == 0 || blockTokens > usualBlockTokens/4 {
		return 0
	}
	return uint32(bits.Len(uint(usualBlockTokens/blockTokens)) - 1)
}

// openAccount begins to count again. The engine's own counts go on.
func (o *Observer) openAccount(blockTokens int, start time.Time) {
	a := &account{observer: o, start: start, blockTokens: blockTokens, sizes: o.config.curve(cmp.Or(blockTokens, usualBlockTokens))}
	if old := o.account; old != nil {
		if o.closed, a.overlap = append(o.closed, old), old.overlap; old.lacked > 0 {
			a.overlap.beginAt(o.served.totals)
		}
	}
	a.sheet = ledger.NewSheet(make([]string, mirror.MaxTiers))
	a.ledger = ledger.New(ledger.Config{
		Secondaries: ledger.TierAt(mirror.MaxTiers - 1),
		ChunkBytes:  o.config.TokenBytes * int64(blockTokens),
		CurveSizes:  a.sizes,
		Mirrored:    true,
		MinShift:    minShift(blockTokens),
		Now:         func() time.Duration { return o.latestBatch.Sub(o.firstBatch) },
	})
	if o.account = a; o.config.Fleet != nil {
		a.ledger.Join((*ledger.Fleet)(o.config.Fleet), a)
	}
}

// setBlockTokens opens a new account unless the old one suits blocks of this size.
func (o *Observer) setBlockTokens(tokens int, now time.Time) {
	switch a := o.account; {
	case a != nil && (a.blockTokens == tokens || tokens == 0):
	case a != nil && a.blockTokens == 0 && o.config.TokenBytes == 0 && slices.Equal(a.sizes, o.config.curve(tokens)) && tokens >= usualBlockTokens:
		a.blockTokens = tokens
	default:
		o.openAccount(tokens, now)
	}
}

// Stats is what the fleet reads. A closed account has counted nothing.
func (a *account) Stats() metrics.Snapshot {
	o := a.observer
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.account != a {
		return metrics.Snapshot{}
	}
	return o.stats()
}

func (a *account) allLoaded() (blocks uint64) {
	for _, n := range a.loaded {
		blocks += n
	}
	return blocks
}

// listener counts what the mirror tells. Its methods are called under Observer.mu.
type listener Observer

func (l *listener) Began(blockTokens int, again bool) {
	if o := (*Observer)(l); again {
		o.openAccount(blockTokens, l.latestBatch)
	} else {
		o.setBlockTokens(blockTokens, l.latestBatch)
	}
}

func (l *listener) Lacked(blocks []uint64) {
	l.account.lacked += uint64(len(blocks))
	l.account.parts++
	l.account.ledger.Requested(blocks)
}

func (l *listener) Generated() {
	l.account.lacked++
	l.account.generated++
}

func (l *listener) Admitted(blocks []uint64) { l.account.ledger.AddToCurve(blocks) }

func (l *listener) Loaded(tier, blocks int) { l.account.loaded[tier] += uint64(blocks) }

func (l *listener) Computed(blocks []uint64) {
	// A decode node gets its blocks from its prefill node. They were neither computed nor lost to routing.
	if len(blocks) > 0 && !l.account.verdict.mostlyUnseen {
		l.account.computed += uint64(len(blocks))
		l.account.ledger.Computed(blocks, contents.Never)
	}
}

func (l *listener) ComputedAfterClear(blocks int) {
	l.account.computed += uint64(blocks)
	l.account.ledger.ComputedFor(contents.Cleared, uint64(blocks))
}

func (l *listener) Stored(tier int, blocks []uint64) {
	l.account.ledger.Stored(ledger.TierAt(tier), blocks)
}

func (l *listener) Evicted(tier int, blocks []uint64) {
	l.account.ledger.Changed(ledger.TierAt(tier), blocks, contents.Evicted)
}

func (l *listener) Cleared(tier int) {
	l.account.ledger.Cleared(ledger.TierAt(tier))
	// The curve stands for the lowest tier, and so loses what that one does.
	if !slices.ContainsFunc(l.mirror.Tiers()[tier+1:], func(t mirror.Tier) bool { return t.Seen }) {
		l.account.ledger.ClearCurve()
	}
}

func (l *listener) Doubted(tier int) {
	if l.account != nil {
		l.account.ledger.Forget(ledger.TierAt(tier))
	}
}
