package bench

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
	"github.com/tierstat/tierstat/tiering"
)

// busyTracker is a tracker with wide histograms on every tier.
type busyTracker struct {
	*tiering.MetricsTracker
	recorder *trackerRecorder
	tiers    int
}

var (
	warmUpRequests, _ = shape{keys: 300, scans: 2, retries: 0.2}.requests()
	stirringScan      = scan{keys: []lookup.Key{1, 2, 2}, results: []lookup.Result{lookup.Hit, lookup.Retry, lookup.Miss}, took: []time.Duration{50, 1000, 500_000}}
)

func newBusyTracker(tiers int) *busyTracker {
	tracker := newTracker(tiers, 10_000, 1)
	b := &busyTracker{tracker, newTrackerRecorder(tracker, 1), tiers}
	for _, request := range warmUpRequests[:10] {
		b.record(request...)
	}
	return b
}

func (b *busyTracker) record(scans ...scan) {
	b.recorder.begin(0)
	for tier := range b.tiers {
		for _, s := range scans {
			s.tier = tier
			b.recorder.single(0, &s)
		}
		if tier != tiering.Primary {
			b.StartPromotion(tier, jobChunks).Finish(jobs.Result{TransferTime: transferTime})
		}
	}
	b.recorder.end(0)
}

// stir changes every histogram in use, so that the next read has real work. It
// is timed with the read, so the peer's side does it too.
func stir(fleet []*busyTracker) {
	for _, tracker := range fleet {
		tracker.record(stirringScan)
	}
}

func readTable() Table {
	t := Table{Title: "Reading, µs"}
	add := func(name string, target float64, tiers, trackers int, ours func([]*busyTracker) func(), theirs func(*prometheus.Registry)) {
		t.Races = append(t.Races, Race{Name: name, Cores: 1, Units: 1000, Target: target, Contenders: []Contender{
			{ourName, func() Worker {
				fleet := newFleet(trackers, tiers)
				read := ours(fleet)
				return shared(func(int) {
					stir(fleet)
					read()
				})
			}},
			{clientGolangName, func() Worker {
				fleet := newFleet(trackers, tiers)
				registry := vectorRegistry(fleet, 0)
				return shared(func(int) {
					stir(fleet)
					theirs(registry)
				})
			}},
		}})
	}
	take := func(fleet []*busyTracker) func() { return func() { fleet[0].TakeStats() } }
	gather := func(registry *prometheus.Registry) { must(registry.Gather()) }
	serve := func(fleet []*busyTracker) func() {
		registry := trackerRegistry(fleet)
		return func() { scrape(registry) }
	}
	for _, tiers := range []int{1, 4, 16} {
		add(fmt.Sprintf("TakeStats beside Gather, %d-tier", tiers), 2, tiers, 1, take, gather)
	}
	for _, tiers := range []int{1, 4, 16} {
		add(fmt.Sprintf("Scrape to bytes, %d-tier", tiers), 1, tiers, 1, serve, scrape)
	}
	add("Scrape to bytes, 256 4-tier trackers", 1, 4, 256, serve, scrape)
	return t
}

func newFleet(trackers, tiers int) []*busyTracker {
	fleet := make([]*busyTracker, trackers)
	for i := range fleet {
		fleet[i] = newBusyTracker(tiers)
	}
	return fleet
}

func scrape(registry *prometheus.Registry) {
	for _, family := range must(registry.Gather()) {
		must(expfmt.MetricFamilyToOpenMetrics(io.Discard, family))
	}
}

func trackerRegistry(fleet []*busyTracker) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	for engine, tracker := range fleet {
		registry.MustRegister(prom.NewCollector(tracker, prom.Options{ConstLabels: prometheus.Labels{"engine": strconv.Itoa(engine)}}))
	}
	return registry
}

// vectorRegistry holds the fleet's series in client_golang's own vectors. A
// bucketFactor of 1.1 adds native histograms as fine as ours.
func vectorRegistry(fleet []*busyTracker, bucketFactor float64) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	var setters []func(labels []string, s metrics.Series)
	for _, m := range metrics.Catalog() {
		setters = append(setters, registerVector(registry, m, bucketFactor))
	}
	for engine, tracker := range fleet {
		for s := range tracker.Stats().All() {
			labels := []string{strconv.Itoa(engine)}
			for _, value := range s.Labels() {
				labels = append(labels, value)
			}
			setters[s.Metric](labels, s)
		}
	}
	return registry
}

func registerVector(registry *prometheus.Registry, m metrics.Metric, bucketFactor float64) (set func([]string, metrics.Series)) {
	row := m.Describe()
	names := append([]string{"engine"}, row.LabelNames()...)
	switch row.Kind {
	case metrics.KindCounter:
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: row.Name, Help: row.Help}, names)
		registry.MustRegister(vector)
		return func(labels []string, s metrics.Series) { vector.WithLabelValues(labels...).Add(s.Value) }
	case metrics.KindGauge:
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: row.Name, Help: row.Help}, names)
		registry.MustRegister(vector)
		return func(labels []string, s metrics.Series) { vector.WithLabelValues(labels...).Set(s.Value) }
	}
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: row.Name, Help: row.Help, Buckets: boundsOf(m), NativeHistogramBucketFactor: bucketFactor}, names)
	registry.MustRegister(vector)
	return func(labels []string, s metrics.Series) {
		histogram := vector.WithLabelValues(labels...)
		for index, count := range s.Histogram.Exponential() {
			for range count {
				histogram.Observe(math.Exp2((float64(index) - 0.5) / (1 << metrics.ExponentialScale)))
			}
		}
	}
}
