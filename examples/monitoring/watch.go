package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/tierstat/tierstat/metrics"
)

// The series of `tierstat watch` itself, which are not in the catalog.
const (
	watchConnections = "tierstat_watch_connections"
	watchConnected   = "tierstat_watch_engine_connected"
	watchReceived    = "tierstat_watch_received_batches_total"
	watchReplayed    = "tierstat_watch_replayed_batches_total"
	watchMissed      = "tierstat_watch_missed_batches_total"
	watchRestarts    = "tierstat_watch_restarts_total"
	watchPageUp      = "tierstat_watch_page_up"
	watchBad         = "tierstat_watch_bad_batches_total"
)

const watchRow = "What does tierstat watch see?"

func watchPanels(s scope) []panel {
	blockTokens := s.value(metrics.ChunkTokens)
	eventsAlone := fmt.Sprintf("(%s unless ignoring (class) %s)", blockTokens, s.value(metrics.PromptTokens))
	loaded := fmt.Sprintf("%s and ignoring (tier, class) %s", s.rate(metrics.CachedTokens), eventsAlone)
	lacked := s.rate(metrics.RequestedChunks) + " * " + eventsAlone
	batches := func(name string) string { return total(s.rateOf(s.selector(name))) }
	return []panel{{
		title: "What offloading saves", unit: units.PercentUnit,
		about: "For engines that are watched by their events alone, and so have no hit rate: the share of what the GPU lacked that each lower tier supplied. " +
			"Compare it with the hit rate by cache size, which is a share of the same blocks.",
		queries: []query{{"{{tier}}", shareOfTotal(sum(byTier, loaded), lacked)}},
	}, {
		title: "Engines with incomplete figures", unit: units.Short,
		about:   "After a late join or missed batches, a tier may hold blocks that watch has not seen. Until it has turned over, its savings and contents are too low.",
		queries: []query{{"{{tier}}", sum(byTier, s.value(metrics.Incomplete))}},
	}, {
		title: "Connections", unit: units.Short,
		about: "Engines that are connected, and endpoints that have none.",
		queries: []query{
			{"engines connected", total(s.selector(watchConnected))},
			{"endpoints without one", total(s.selector(watchConnections) + " == bool 0")},
		},
	}, {
		title: "Batches of events", unit: units.CountsPerSecond,
		about: "Replayed batches filled a gap. Missed and bad ones are lost.",
		queries: []query{
			{"received", batches(watchReceived)}, {"replayed", batches(watchReplayed)}, {"missed", batches(watchMissed)}, {"bad", batches(watchBad)},
		},
	}}
}

func watchAlerts() []rule {
	const theEndpoint = "{{ $labels.instance }}, {{ $labels.endpoint }}{{ with $labels.topic }}, topic {{ . }}{{ end }}"
	lost := func(name, kind string) string {
		return withLabel(fmt.Sprintf("increase(%s[15m]) > 0", name), "kind", kind)
	}
	return []rule{{
		Alert: "TierstatWatchDisconnected",
		Expr:  watchConnections + " == 0",
		// An engine can take minutes to load its model.
		For:    "15m",
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theEndpoint + ": no engine is connected.",
			Action:  "Check that the engine runs with --kv-events-config, and that watch can reach its endpoint. Its figures stand still until then.",
		},
	}, {
		Alert:  "TierstatWatchPageDown",
		Expr:   watchPageUp + " == 0",
		For:    "15m",
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theEndpoint + ": the engine's /metrics cannot be read.",
			Action:  "Read why in watch's log; SGLang needs --enable-metrics. The engine has no hit rate until then.",
		},
	}, {
		Alert: "TierstatWatchLosingBatches",
		// A single loss is enough, as it leaves the figures wrong or incomplete for a long time.
		Expr:   lost(watchMissed, "missed") + " or " + lost(watchBad, "bad"),
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theEndpoint + ": batches of events were lost ({{ $labels.kind }}).",
			Action:  "For missed batches, give the engine a replay_endpoint and watch its -replay. For bad ones, read watch's log.",
		},
	}}
}
