package report

import (
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/internal/view"
)

func operationsTable(operations []load.Operation) view.Table {
	t := view.Table{Title: "Operations", Header: view.Cells("operation", "requests", "failures", "a second", "p50", "p90", "p95", "p99", "p99.9", "p99.99", "max")}
	for _, o := range operations {
		t.Add(o.Name, view.Count(o.Requests), view.Count(o.Failures), view.Number(o.Rate),
			Latency(o.P50), Latency(o.P90), Latency(o.P95), Latency(o.P99), Latency(o.P999), Latency(o.P9999), Latency(o.Max))
	}
	return t
}

func failuresTable(failures []load.Failure) view.Table {
	t := view.Table{Title: "Failures", Header: view.Cells("cause", "requests", "first", "last")}
	for _, f := range failures {
		t.Add(f.Cause, view.Count(f.Count), view.Duration(f.First.Seconds()), view.Duration(f.Last.Seconds()))
	}
	return t
}
