package main

import (
	"fmt"

	"github.com/tierstat/tierstat/metrics"
)

// Alert templates that name the sick engine by whichever labels it has.
const (
	theEngine = "{{ $labels.instance }}{{ with $labels.model_name }}, model {{ . }}{{ end }}{{ with $labels.engine }}, engine {{ . }}{{ end }}{{ with $labels.watched }}, engine {{ . }}{{ end }}"
	theTier   = theEngine + ", tier {{ $labels.tier }}"
)

func severity(level string) map[string]string { return map[string]string{"severity": level} }

// hitRateFell compares an engine's hit rate with its own over the last hours.
func hitRateFell() string {
	const warmUp = "20m"
	before := func(function, rate string) string {
		return fmt.Sprintf("%s_over_time(%s[3h] offset 10m)", function, rate)
	}
	usual := quotient(before("sum", cachedRate), before("sum", promptRate))
	fell := fmt.Sprintf("%s < 0.7 * (%s > 0.1)", hitRatio, usual)
	// A trickle of requests says little about the cache.
	busy := fmt.Sprintf("%s > clamp_min(0.1 * %s, 50)", promptRate, before("avg", promptRate))
	// A cache starts cold, so the engine must have been running for a while.
	warm := fmt.Sprintf("%s offset %s unless %s > 0", promptRate, warmUp, scope{window: warmUp}.restarts())
	return fell + "\nand " + busy + "\nand " + warm
}

// alerts on a five-minute rate wait ten minutes, so that one burst never fires them.
func alerts() []rule {
	return append([]rule{{
		Alert:  "TierstatHitRateFell",
		Expr:   hitRateFell(),
		For:    "10m",
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theEngine + ": the hit rate is {{ $value | humanizePercentage }}, well below its level in the last three hours.",
			Action: `Pick the engine on the dashboard, and read the rows "` + adviceRow + `" and "` + contentsRow + `". ` +
				"The cause that grew says whether to route by prefix, add space, add write bandwidth or mend a tier. If it is new, the traffic or the routing has changed.",
		},
	}, {
		Alert: "TierstatJobStuck",
		// Looking back keeps the alert steady while stuck jobs time out and others take their place.
		Expr:   fmt.Sprintf("max_over_time(%s[2m]) > 60", metrics.OldestJobAge),
		Labels: severity("critical"),
		Annotations: annotations{
			Summary: theTier + ": a {{ $labels.kind }} has been in flight for {{ $value | humanizeDuration }}.",
			Action: "Check that the tier's disk, mount or service answers. " +
				"If it does, the server lost a job without calling Job.Finish: restart the engine to free the pinned chunks, and give its jobs a time-out.",
		},
	}, {
		Alert:  "TierstatTierShedding",
		Expr:   droppedRate + " > 0",
		For:    "10m",
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theTier + `: backpressure drops {{ printf "%.3g" $value }} stores a second.`,
			Action: "Check the tier for a slow, hung or full device, and for other writers. " +
				"If it is healthy, give it more write bandwidth, or raise the detector's Parallelism to its number of workers.",
		},
	}, {
		Alert: "TierstatJobsFailing",
		// Cancelled requests fail a few promotions. No series counts finished cascades, so they have no share.
		Expr: fmt.Sprintf(`%[1]s{kind="cascade"} > 0 or %[1]s{kind="promotion"} > ignoring (kind) group_left () 0.05 * %[2]s`,
			jobFailuresRate, promotionsRate),
		For:    "10m",
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theTier + `: {{ printf "%.3g" $value }} {{ $labels.kind }}s fail a second.`,
			Action: "Read the error in the server's log or the job's span. " +
				"For cascades, check free space, quota and permissions; for promotions, check for time-outs and for anything else that deletes the tier's chunks.",
		},
	}, {
		Alert:  "TierstatPrimaryPinnedFull",
		Expr:   fmt.Sprintf("avg_over_time(%s[5m]) > 0.9", pinnedRatio),
		For:    "5m",
		Labels: severity("critical"),
		Annotations: annotations{
			Summary: theEngine + ": jobs in flight pin {{ $value | humanizePercentage }} of the primary tier.",
			Action: "Find the tier that holds the pins on the dashboard, and fix it if it is slow or stuck. " +
				"Otherwise turn on backpressure, run fewer promotions at once, or enlarge the primary tier.",
		},
	}, {
		Alert:  "TierstatPromotionsSlow",
		Expr:   promotionP95 + " > 1",
		For:    "10m",
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theTier + ": one promotion in 20 takes over {{ $value | humanizeDuration }}.",
			Action: "Look at the tier's read speed on the dashboard. If it fell, check the device or the network; " +
				"if not, promotions are queueing: add readers, or enlarge the primary tier so that fewer are needed.",
		},
	}, {
		Alert: "TierstatMisuse",
		// increase cannot see calls made before the first scrape, so a new series above zero counts too.
		Expr: fmt.Sprintf("increase(%[1]s[15m]) > 0 or (%[1]s > 0 unless last_over_time(%[1]s[1h] offset 15m))",
			metrics.Misuse),
		Labels: severity("warning"),
		Annotations: annotations{
			Summary: theEngine + ": tierstat ignored or corrected calls ({{ $labels.kind }}).",
			Action: "Report the kind to the server's authors: their calls to tierstat are wrong, or past a limit. " +
				"Serving is not affected, but this engine's numbers may be too low.",
		},
	}, hostBugAlert()}, watchAlerts()...)
}
