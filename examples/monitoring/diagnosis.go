package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/tierstat/tierstat/metrics"
)

const (
	adviceRow  = "What would help, and can the figures be trusted?"
	routingRow = "Would routing help?"
)

func anyCheck(names []string) string {
	return fmt.Sprintf("check=~%q", strings.Join(names, "|"))
}

func advicePanels(s scope) []panel {
	traffic := s.rate(metrics.RequestedChunks)
	gains := fmt.Sprintf("%s * ignoring (remedy) group_left () %s", s.value(metrics.FindingGain), traffic)
	doubts := s.value(metrics.FailedChecks)
	return []panel{{
		title: "Findings", unit: units.PercentUnit,
		about: "About how much each remedy would add to the hit rate, with engines weighed by their traffic. Gains can overlap, and one that a doubt undermines is left out. " +
			"The engine's own table or page names the tier, size or setting.",
		queries: []query{{"{{remedy}}", shareOfTotal(sum("by (remedy)", gains), traffic) + " > 0"}},
	}, {
		title: "Engines in doubt", unit: units.Short,
		about: "Engines whose figures disagree, or give a partial view, by the check that says so. The engine's own table or page says what mends it. " +
			"These mean a bug in the server's calls to tierstat: " + strings.Join(metrics.HostBugChecks(), ", ") + ".",
		queries: []query{{"any", total(worst("without (check)", doubts))}, {"{{check}}", sum("by (check)", doubts) + " > 0"}},
	}}
}

func routingPanels(s scope) []panel {
	inFleet := " and ignoring (cause) " + s.value(metrics.FleetEngines)
	elsewhere := s.rate(metrics.ComputedChunks, `cause="elsewhere"`) + inFleet
	// Engines that hash differently share no chunk, which would read as perfect routing.
	// A doubt about the curve alone hides nothing.
	onlyCurve := slices.DeleteFunc(metrics.CurveChecks(), func(name string) bool { return slices.Contains(metrics.HostBugChecks(), name) })
	blind := fmt.Sprintf(" unless ignoring (cause, check) %s > 0", s.series(metrics.FailedChecks, "", fmt.Sprintf("check!~%q", strings.Join(onlyCurve, "|"))))
	lost := share(total(elsewhere+blind), total(s.rate(metrics.RequestedChunks)+inFleet+blind))

	perEngine := func(tokens string) string { return sum("without (tier, class)", tokens) }
	byEngine := share(perEngine(s.allTiers().cachedTokens()), perEngine(s.promptTokens()))
	return []panel{{
		title: "Held by another engine", unit: units.PercentUnit,
		about: "The share of requested chunks that were computed while another engine of the fleet held them. Routing by prefix would save about that much. " +
			"It needs one watch for all engines, or a tiering.Fleet, and leaves out engines whose causes are in doubt.",
		queries: []query{{"elsewhere", lost}},
	}, {
		title: "Lowest hit rates", unit: units.PercentUnit,
		about:   "The ten engines that hit least. If all are low alike, look at routing; if one stands out, pick it and read its causes.",
		queries: []query{{"{{name}}", fmt.Sprintf(`label_join(bottomk(10, %s), "name", " ", "instance", "engine", "watched")`, byEngine)}},
	}, {
		title: "Hit rate of one shared cache", unit: units.PercentUnit, bySize: true,
		about:   "What one LRU cache of so many chunks would have hit for the whole fleet, over the time range. The bar that is served today stands at the engines' sizes added up.",
		queries: []query{{"hit rate", sharedCurve.bars(s.wholeRange())}},
	}}
}

func hostBugAlert() rule {
	return rule{
		Alert: "TierstatHostBug",
		// A check clears and fails again with the traffic, while the bug stays.
		Expr:   fmt.Sprintf("avg_over_time(%s[10m]) > 0.5", scope{}.series(metrics.FailedChecks, "", anyCheck(metrics.HostBugChecks()))),
		For:    "10m",
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theEngine + ": the server's calls to tierstat contradict each other ({{ $labels.check }}).",
			Action: "Report the check to the server's authors; the engine's table or page names the call to mend. " +
				"Serving is not affected, but do not act on this engine's causes or curve.",
		},
	}
}
