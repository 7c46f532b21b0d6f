package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/internal/view"
)

// losses returns a lead for each way in which a cache falls short of a faultless one of its size.
func (e evidence) losses() []lead {
	slow, failing := e.slowTier(), e.failingTier()
	slow.chunks, failing.chunks = e.caused("refused"), e.caused("failed")
	if e.refusesAfterFailures(failing.tier) {
		slow.chunks, failing.chunks = 0, failing.chunks+slow.chunks
	}
	// A chunk that was held and not used points to the loads, if any went wrong.
	// Otherwise it came after a gap in its prompt, and shares that gap's cause.
	unused := e.caused("unused")
	claim := func(l *lead, troubles float64) {
		// A load that goes wrong costs no more than its prompt, and such prompts are the long ones.
		chunks := min(unused, 4*troubles*e.chunks/max(1, e.Value(ServedRequests)))
		l.chunks, unused = l.chunks+chunks, unused-chunks
	}
	failedLoads, stuckLoads := e.Value(PromotionFailures), e.Value(AllocationFailures)+e.Value(AbandonedRetries)
	if failedLoads > stuckLoads {
		claim(&failing, failedLoads)
	}
	if slow.tier != "" {
		claim(&slow, stuckLoads)
	}
	lowest := e.lowestTier()
	leads := []lead{
		slow, failing,
		{remedy: ttl, tier: e.lostMost("expired"), chunks: e.caused("expired"), seen: "had expired", change: "a longer time to live"},
		{remedy: resets, chunks: e.caused("cleared"), seen: "were lost when a tier was cleared", change: "fewer resets"},
		{remedy: admission, tier: lowest, chunks: e.Value(UnstoredChunks), seen: "had been computed before, but " + tierName(lowest) + " never stored them", change: "a threshold or write policy that stores them"},
	}
	lost := 0.0
	for _, l := range leads {
		lost += l.chunks
	}
	if lost == 0 {
		return nil
	}
	// Some of the lost chunks would have been evicted anyway, which only the curve can tell.
	worth, bound := (1+min(unused/(lost+e.evicted()), behindGap))/e.chunks, "up to"
	if _, missed, known := e.ideal(ownCurve); known {
		worth, bound = min(worth, max(0, e.computed/e.chunks-missed)/lost), "about"
	}
	for i := range leads {
		leads[i].gain, leads[i].bound = leads[i].chunks*worth, bound
	}
	return leads
}

// behindGap is the most unused chunks that one lost chunk is taken to explain.
const behindGap = 3

// manyPins is a share of the primary tier that only a slow tier's jobs pin.
const manyPins = 0.05

func (e evidence) pinned(tier string) float64 {
	return e.Value(PrimaryReadUsage, tier) + e.Value(PrimaryWriteUsage, tier)
}

func (e evidence) slowTier() lead {
	tier := cmp.Or(
		e.tierWithMost(func(label string) float64 { return e.pinned(label) - manyPins }),
		e.tierWithMost(func(label string) float64 { return e.Value(ChunksDropped, label) }),
		e.tierWithMost(func(label string) float64 {
			return e.Value(ReadTime, label) + e.Value(WriteTime, label) + e.pinned(label)
		}),
	)
	refuser := e.lostMost("refused")
	if tier == "" || e.pinned(tier) < manyPins && refuser != "" && refuser != primaryLabel {
		tier = refuser
	}
	l := lead{remedy: slowTier, tier: tier, seen: "had been refused by " + tierName(tier) + ", or came from it too late", change: "more bandwidth or free space there"}
	if pinned := e.pinned(tier); pinned >= 5*manyPins {
		l.seen = fmt.Sprintf("found no room or came too late, while the jobs of %s pin %s of the primary tier", tierName(tier), view.Percent(pinned))
		l.change = "making that tier faster"
	}
	return l
}

func (e evidence) failingTier() lead {
	tier := cmp.Or(
		e.tierWithMost(func(label string) float64 { return e.Value(PromotionFailures, label) + e.Value(CascadeFailures, label) }),
		e.lostMost("failed"),
	)
	return lead{remedy: failingTier, tier: tier, seen: "were lost to stores or loads that failed on " + tierName(tier), change: "mending that tier"}
}

// refusesAfterFailures reports whether backpressure drops a tier's stores because they
// fail. A tier that is merely slow would have jobs in flight.
func (e evidence) refusesAfterFailures(tier string) bool {
	// It takes three failures to begin, and a trial then fails each second among at most so many drops.
	const dropsPerTrial = 10_000
	failures, drops := e.Value(CascadeFailures, tier), e.Value(StoresDropped, tier)
	stillFailing := failures >= 3 || failures > 0 && e.Value(StoredChunks, tier) == 0
	return stillFailing && drops > 0 && drops <= dropsPerTrial*failures && e.pinned(tier) < manyPins
}

func (e evidence) lostMost(reason string) string {
	return e.tierWithMost(func(label string) float64 { return e.Value(LostChunks, label, reason) })
}

// lowestTier returns the label of the lowest tier that has ever stored anything.
func (e evidence) lowestTier() (label string) {
	for id := range e.of(EvictionAge) {
		label = id.Tier
	}
	return label
}

const primaryLabel = "0:primary"

func tierName(label string) string {
	switch label {
	case "":
		return "a tier"
	case DeviceLabel:
		return "the device"
	case primaryLabel:
		return "the primary tier"
	}
	return "tier " + view.Printable(label)
}

// routing takes its gain from the shared cache's curve where there is one. Engines that
// stop holding copies of each other's chunks also have more room for the rest.
func (e evidence) routing() lead {
	l := lead{remedy: routing, chunks: e.caused("elsewhere"), seen: "were held by another engine", change: "routing each prompt to the engine that holds its prefix", bound: "up to"}
	l.gain = l.chunks / e.chunks
	_, apart, apartKnown := e.ideal(ownCurve)
	if _, pooled, known := e.ideal(sharedCurve); known && apartKnown && e.inTokens(l.gain) >= worthAdvising {
		l.gain = min(apart-pooled, (l.chunks+min(e.evicted(), l.chunks))/e.chunks)
	}
	return l
}

// nearlyAll is how close to the curve's best the advised size comes.
const nearlyAll = 0.01

// space names the smallest size that gets nearly all that the curve has left to give.
func (e evidence) space() lead {
	// The curve knows nothing of the other findings' losses, so they count as hits on both sides.
	wouldHit := 1 - (e.caused("new")-e.Value(UnstoredChunks, "new")+e.caused("elsewhere")+e.evicted())/e.chunks
	curve, today := e.curve(ownCurve), e.Value(CacheSize)
	curve = slices.DeleteFunc(curve, func(p CapacityPoint) bool { return float64(p.Chunks) <= today })
	if len(curve) == 0 || today == 0 || !e.CurveFits() {
		return lead{}
	}
	if hit, _, known := e.ideal(ownCurve); known {
		wouldHit = max(min(hit, wouldHit), 1-e.computed/e.chunks)
	}
	// A chunk that another engine holds may have been evicted here too.
	most := min(curve[len(curve)-1].HitRate-wouldHit, (e.evicted()+e.caused("elsewhere")+e.caused("unused"))/e.chunks)
	point := curve[slices.IndexFunc(curve, func(p CapacityPoint) bool { return p.HitRate-wouldHit >= most-min(nearlyAll, max(0, most)/4) })]

	l := lead{remedy: space, tier: e.lowestTier(), chunks: e.evicted(), gain: min(point.HitRate-wouldHit, most), seen: "had been evicted for lack of space", bound: "about"}
	l.chunks = max(l.chunks, min(l.gain*e.chunks, l.chunks+e.caused("elsewhere")))
	size := []string{view.Counted(point.Chunks, "chunk")}
	if bytes := e.sizeInBytes(point.Chunks); bytes != view.Unknown {
		size = append(size, "("+bytes+")")
	}
	if e.Value(FleetEngines) > 1 {
		size = append(size, "on each engine")
	}
	if l.change = "growing the cache to " + strings.Join(size, " "); point.LowerBound {
		l.bound = "at least"
	}
	return l
}
