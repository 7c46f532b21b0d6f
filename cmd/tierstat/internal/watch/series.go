package watch

import (
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/version"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
)

const prefix = "tierstat_watch_"

// Describe names no series, because engines and their labels come and go.
func (*watcher) Describe(chan<- *prometheus.Desc) {}

// Collect gives each engine's series, and of a fleet only those that no engine has, so that a sum counts nothing twice.
func (w *watcher) Collect(out chan<- prometheus.Metric) {
	for _, e := range w.roster.all() {
		e.series().Collect(out)
	}
	for _, f := range w.lineup().fleets {
		own := sourceFunc(func() metrics.Snapshot {
			return only(f.Stats(), func(m metrics.Description) bool { return strings.HasPrefix(m.Name, "tierstat_shared_") })
		})
		prom.NewCollector(own, prom.Options{ConstLabels: prometheus.Labels{"fleet": f.name, "model_name": f.model}}).Collect(out)
	}
	for _, s := range w.sources.all() {
		if !s.expected() {
			continue
		}
		gauge("connections", "Publishers that are connected at the endpoint.",
			prometheus.Labels{"endpoint": s.String()}, func() float64 { return float64(s.connections.Load()) }).Collect(out)
		for why, name := range reasons {
			counter("bad_batches_total", "Messages that were skipped.",
				prometheus.Labels{"endpoint": s.String(), "reason": name}, s.bad[why].Load).Collect(out)
		}
	}
	for _, t := range w.targets.all() {
		yesOrNo("page_up", "1 while the engine's /metrics can be read.",
			prometheus.Labels{"endpoint": t.String(), "engine_instance": instanceOf(t.String())}, func() bool {
				kind, trouble := t.state()
				return kind != "" && trouble == nil
			}).Collect(out)
	}
	build := version.Current()
	prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "tierstat_build_info", Help: "The release and commit of the tierstat command.",
		ConstLabels: prometheus.Labels{"version": build.Release, "commit": build.Commit},
	}, func() float64 { return 1 }).Collect(out)
	if recorder := w.roster.recorder; recorder != nil {
		counter("unrecorded_total", "Batches and readings that -record could not keep.", nil, recorder.Lost).Collect(out)
	}
}

// series returns the collector for the labels that the engine has now.
func (e *engine) series() prometheus.Collector {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.collector != nil {
		return e.collector
	}
	labels := prometheus.Labels{
		"endpoint": escaped(e.endpoint), "peer": escaped(e.peer()), "topic": escaped(e.topic), "rank": strconv.Itoa(e.rank),
		"watched": e.String(), "engine_instance": instanceOf(e.endpoint), "model_name": escaped(e.traits.model), "fleet": "",
	}
	if e.fleet != nil {
		labels["fleet"] = e.fleet.name
	}
	e.collector = collectors{
		prom.NewCollector(e.observer, prom.Options{ConstLabels: labels}),
		counter("received_batches_total", "Batches that were counted, replayed ones included.", labels, e.received.Load),
		counter("replayed_batches_total", "Batches that came from the replay socket.", labels, e.replayed.Load),
		counter("missed_batches_total", "Batches that were lost and could not be replayed.", labels, e.missed.Load),
		counter("restarts_total", "Times that the engine began again.", labels, e.restarts.Load),
		yesOrNo("engine_connected", "1 while the engine's events are connected, or its /metrics can be read.", labels, e.connected),
		yesOrNo("engine_publishes", "1 once a batch of the engine's events has arrived.", labels, func() bool { return e.received.Load() > 0 }),
	}
	return e.collector
}

func counter(name, help string, labels prometheus.Labels, count func() uint64) prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: prefix + name, Help: help, ConstLabels: labels},
		func() float64 { return float64(count()) })
}

func gauge(name, help string, labels prometheus.Labels, value func() float64) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help, ConstLabels: labels}, value)
}

func yesOrNo(name, help string, labels prometheus.Labels, holds func() bool) prometheus.Collector {
	return gauge(name, help, labels, func() float64 {
		if holds() {
			return 1
		}
		return 0
	})
}

// collectors are collected as one.
type collectors []prometheus.Collector

func (collectors) Describe(chan<- *prometheus.Desc) {}

func (all collectors) Collect(out chan<- prometheus.Metric) {
	for _, c := range all {
		c.Collect(out)
	}
}
