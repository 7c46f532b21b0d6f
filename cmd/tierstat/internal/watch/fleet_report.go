package watch

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/metrics"
)

const (
	// maxRows is the most engines in a fleet's table. Past it, only those that stand out are listed.
	maxRows = 16
	// An engine stands out if its share that was served is farGap from the median, or its traffic farRatio times more or less.
	farGap, farRatio = 0.10, 2.0
	// minChunks is the traffic below which shares are mostly chance.
	minChunks = 1000
)

// member is one engine's figures beside the others of its fleet.
type member struct {
	standing
	stats metrics.Snapshot
	// traffic is in tokens, and served is the share of it that was cached, or NaN.
	traffic, served float64
	standsOut       []string
}

func printFleet(out io.Writer, f *fleet, engines []standing) {
	present := 0
	for _, s := range engines {
		if !s.left {
			present++
		}
	}
	heading := fmt.Sprintf("Fleet of %s: %s", view.Counted(present, "engine"), f.name)
	if left := len(engines) - present; left > 0 {
		heading += fmt.Sprintf("; %s left, and their counts stay", view.Count(left))
	}
	stats, lead := f.Stats(), view.Sentence{}
	if !engines[0].counts() {
		lead.Text = eventsAlone
	}
	fmt.Fprintf(out, "%s%s\n%s\n", text(view.Heading(heading), lead), stats, text(membersTable(engines)))
}

func membersTable(engines []standing) view.Table {
	members, total := compare(engines)
	served := "hit rate"
	if !engines[0].counts() {
		served = "loaded"
	}
	table := view.Table{Header: view.Cells("engine", "traffic", served, "elsewhere", "evicted", "stands out")}
	if len(members) > maxRows {
		members = slices.DeleteFunc(members, func(m member) bool { return len(m.standsOut) == 0 })
		slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(len(b.standsOut), len(a.standsOut)) })
		table.Note = fmt.Sprintf("%s of %s stand out; the page at -listen has all.", view.Count(len(members)), view.Counted(len(engines), "engine"))
	}
	for _, m := range members[:min(len(members), maxRows)] {
		table.Add(m.String(), view.Percent(m.traffic/total), view.Percent(m.served), m.elsewhere(), m.cause("evicted"), strings.Join(m.standsOut, "; "))
	}
	return table
}

// compare returns the engines' figures, and their traffic together.
func compare(engines []standing) (members []member, total float64) {
	var traffics, shares []float64
	doubters := map[string]int{} // by check
	for _, s := range engines {
		m := member{standing: s, stats: s.observer.Stats()}
		if m.traffic = m.stats.Value(metrics.PromptTokens); !s.counts() {
			m.traffic = float64(m.stats.Requested()) * m.stats.Value(metrics.ChunkTokens)
		}
		m.served = m.stats.Value(metrics.CachedTokens) / m.traffic
		if members, total = append(members, m), total+m.traffic; !m.left {
			traffics = append(traffics, m.traffic)
			for _, doubt := range m.stats.Doubts() {
				doubters[doubt.Check]++
			}
			if m.busy() {
				shares = append(shares, m.served)
			}
		}
	}
	// A doubt that all have is the fleet's, and sets no engine apart.
	maps.DeleteFunc(doubters, func(_ string, engines int) bool { return engines == len(traffics) })
	usualTraffic, usualShare := median(traffics), median(shares)
	for i := range members {
		members[i].judge(usualTraffic, usualShare, doubters)
	}
	return members, total
}

// enough reports whether so many tokens are too many for chance.
func (m *member) enough(tokens float64) bool {
	return tokens >= minChunks*max(1, m.stats.Value(metrics.ChunkTokens))
}

func (m *member) busy() bool { return m.enough(m.traffic) }

func (m *member) judge(usualTraffic, usualShare float64, doubters map[string]int) {
	say := func(holds bool, text string) {
		if holds {
			m.standsOut = append(m.standsOut, text)
		}
	}
	if say(m.status != "", m.status); m.left {
		return
	}
	say(m.busy() && math.Abs(m.served-usualShare) >= farGap, view.Points(m.served-usualShare)+" from the median")
	say(m.busy() && m.traffic >= farRatio*usualTraffic, "much more traffic")
	say(m.enough(usualTraffic) && m.traffic <= usualTraffic/farRatio, "much less traffic")
	for _, doubt := range m.stats.Doubts() {
		say(doubters[doubt.Check] > 0, "doubt: "+doubt.Check)
	}
}

// elsewhere is unknown for an engine whose hashes are its own.
func (m *member) elsewhere() string {
	return view.When(m.stats.Value(metrics.FailedChecks, "hash_seed") == 0, m.cause("elsewhere"))
}

func (m *member) cause(name string) string {
	causes := m.stats.Causes()
	if i := slices.IndexFunc(causes, func(c metrics.CauseShare) bool { return c.Cause == name }); i >= 0 {
		return view.Percent(causes[i].Share)
	}
	return view.When(len(causes) > 0, view.Percent(0))
}

// median is NaN for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
