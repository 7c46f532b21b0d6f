package report

import (
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
)

// table is a table of the page. One without rows is left out.
type table struct {
	Title, Note string
	Header      []string
	Rows        [][]string
}

// Wide reports whether a phone needs each row laid out as a block.
func (t table) Wide() bool { return len(t.Header) > 4 }

func (t *table) add(cells ...string) { t.Rows = append(t.Rows, cells) }

func operationsTable(operations []load.Operation) table {
	t := table{Title: "Operations", Header: []string{"Operation", "Requests", "Failures", "A second", "p50", "p90", "p95", "p99", "p99.9", "p99.99", "Max"}}
	for _, o := range operations {
		t.add(o.Name, count(o.Requests), count(o.Failures), Number(o.Rate),
			Latency(o.P50), Latency(o.P90), Latency(o.P95), Latency(o.P99), Latency(o.P999), Latency(o.P9999), Latency(o.Max))
	}
	return t
}

func classesTable(f harvest.Figures) table {
	t := table{Title: "Hit rate by class", Header: []string{"Class", "Prompt tokens", "Hit rate"}}
	for _, tier := range f.ByTier {
		t.Header = append(t.Header, tier.Label)
	}
	for _, class := range f.Classes {
		row := []string{class.Name, Optional(class.PromptTokens, Number), Optional(class.HitRate, Percent)}
		for _, tier := range f.ByTier {
			row = append(row, Percent(class.From(tier.Label)))
		}
		t.add(row...)
	}
	return t
}

func contentsTable(f harvest.Figures) table {
	t := table{Title: "Contents", Note: "in chunks; fullness at the end; age as a mean", Header: []string{"Tier", "Full", "Stored", "Evicted", "Expired", "Refused", "Failed", "Eviction age"}}
	for _, c := range f.Contents {
		t.add(c.Label, Optional(c.Fullness, Percent), Optional(c.Stored, Number), Optional(c.Evicted, Number), Optional(c.Expired, Number),
			Optional(c.Refused, Number), Optional(c.Failed, Number), Optional(c.EvictionAgeMean, Latency))
	}
	return t
}

func causesTable(f harvest.Figures) table {
	t := table{Title: "Why chunks were computed", Note: "estimated", Header: []string{"Cause", "Chunks", "Share"}}
	for _, cause := range f.Causes {
		t.add(cause.Name, Number(cause.Chunks), Percent(cause.Share))
	}
	return t
}

func tiersTable(f harvest.Figures) table {
	t := table{Title: "Lookups and transfers", Header: []string{
		"Tier", "Queries", "Found", "Mean lookup", "Promotions", "Mean promotion", "Read", "Written", "Failed promotions", "Failed cascades", "Stores dropped",
	}}
	for i, tier := range f.Tiers {
		row := []string{tier.Label, Number(tier.Queries), Number(tier.Hits), Optional(tier.LookupMean, Latency)}
		if i > 0 { // the primary tier has no transfers of its own
			row = append(row, Number(tier.Promotions), Optional(tier.PromotionMean, Latency), Bytes(tier.ReadBytes), Bytes(tier.WriteBytes),
				Number(tier.PromotionFailures), Number(tier.CascadeFailures), Number(tier.StoresDropped))
		}
		t.add(row...)
	}
	return t
}

func curveTable(f harvest.Figures) table {
	t := table{Title: "Would more RAM help?", Note: "≥ marks a size that has not filled yet", Header: []string{"Chunks", "Estimated hit rate"}}
	for _, point := range f.CapacityCurve {
		size := count(point.Chunks)
		if point.Chunks == f.PrimaryChunks {
			size += " (today)"
		}
		t.add(size, estimate(point))
	}
	return t
}

func estimate(point harvest.Capacity) string {
	if point.LowerBound {
		return "≥ " + Percent(point.HitRate)
	}
	return Percent(point.HitRate)
}

func failuresTable(failures []load.Failure) table {
	t := table{Title: "Failures", Header: []string{"Cause", "Requests", "First", "Last"}}
	for _, f := range failures {
		t.add(f.Cause, count(f.Count), Number(f.First.Seconds())+" s", Number(f.Last.Seconds())+" s")
	}
	return t
}
