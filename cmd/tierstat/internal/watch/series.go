package watch

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tierstat/tierstat/metrics/prom"
)

const prefix = "tierstat_watch_"

func newSourceCollector(s *source) prometheus.Collector {
	all := collectors{gauge("connections", "Publishers that are connected at the endpoint.",
		prometheus.Labels{"endpoint": s.String()}, func() float64 { return float64(s.connections.Load()) })}
	for why, name := range reasons {
		all = append(all, counter("bad_batches_total", "Messages that were skipped.",
			prometheus.Labels{"endpoint": s.String(), "reason": name}, &s.bad[why]))
	}
	return all
}

func newEngineCollector(e *engine) prometheus.Collector {
	labels := e.labels()
	return collectors{
		prom.NewCollector(e.observer, prom.Options{ConstLabels: labels}),
		counter("received_batches_total", "Batches that were counted, replayed ones included.", labels, &e.received),
		counter("replayed_batches_total", "Batches that came from the replay socket.", labels, &e.replayed),
		counter("missed_batches_total", "Batches that were lost and could not be replayed.", labels, &e.missed),
		counter("restarts_total", "Times that the engine began its batches again.", labels, &e.restarts),
		gauge("engine_connected", "1 while the engine is connected.", labels, func() float64 {
			if e.connected.Load() {
				return 1
			}
			return 0
		}),
	}
}

func counter(name, help string, labels prometheus.Labels, count *atomic.Uint64) prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: prefix + name, Help: help, ConstLabels: labels},
		func() float64 { return float64(count.Load()) })
}

func gauge(name, help string, labels prometheus.Labels, value func() float64) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help, ConstLabels: labels}, value)
}

// collectors are registered and unregistered as one.
type collectors []prometheus.Collector

func (all collectors) Describe(descs chan<- *prometheus.Desc) {
	for _, c := range all {
		c.Describe(descs)
	}
}

func (all collectors) Collect(out chan<- prometheus.Metric) {
	for _, c := range all {
		c.Collect(out)
	}
}
