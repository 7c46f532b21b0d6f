package race

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	victoria "github.com/VictoriaMetrics/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
	"github.com/tierstat/tierstat/tiering"
)

// busyTracker is a tracker with wide histograms on every tier, and a served request.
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
	streamed(300, 10_000, func() func(*stream, *scan) { return everyCall(tracker) })(0)(0)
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

// stir changes every histogram in use, so that the next read has real work. It is
// timed with the read. A peer makes the same observations in its own histograms.
func (b *busyTracker) stir() { b.record(stirringScan) }

// stirring is what a peer observes in a histogram between reads, in seconds.
func stirring(s metrics.Series) []float64 {
	switch {
	case s.Histogram.Count() == 0:
		return nil
	case s.Metric == metrics.LookupSyncDelay:
		return []float64{50e-9, 500e-6}
	}
	return []float64{1e-6}
}

// observations returns as many values as a histogram holds, spread as they are.
func observations(h metrics.Histogram) (seconds []float64) {
	for i := range h.Count() {
		seconds = append(seconds, h.Quantile((float64(i)+0.5)/float64(h.Count())).Seconds())
	}
	return seconds
}

// stirrers are the observations that a peer makes between reads.
type stirrers []func()

// add fills a peer's histogram like the series, and arranges to stir it.
func (all *stirrers) add(s metrics.Series, observe func(seconds float64)) {
	for _, value := range observations(s.Histogram) {
		observe(value)
	}
	for _, value := range stirring(s) {
		*all = append(*all, func() { observe(value) })
	}
}

func (all stirrers) before(read func()) Worker {
	return shared(func(int) {
		for _, stir := range all {
			stir()
		}
		read()
	})
}

func stirrersOf(fleet ...*busyTracker) (all stirrers) {
	for _, tracker := range fleet {
		all = append(all, tracker.stir)
	}
	return all
}

func scrapeRaces() (races []Race) {
	for _, c := range []struct {
		name            string
		trackers, tiers int
	}{{"1 tier", 1, 1}, {"4 tiers", 1, 4}, {"16 tiers", 1, 16}, {"64 trackers of 4 tiers", 64, 4}} {
		races = append(races, Race{Name: c.name, Cores: 1, Units: 1000, Contenders: []Contender{
			{Name: ourName, Setup: func() Worker {
				fleet := newFleet(c.trackers, c.tiers)
				registry := trackerRegistry(fleet...)
				return stirrersOf(fleet...).before(func() { scrape(registry) })
			}},
			{Name: clientGolangName, Setup: func() Worker {
				registry, stir := vectorRegistry(newFleet(c.trackers, c.tiers))
				return stir.before(func() { scrape(registry) })
			}},
			{Name: victoriaName, Setup: func() Worker {
				set, stir := victoriaSet(newFleet(c.trackers, c.tiers))
				return stir.before(func() { set.WritePrometheus(io.Discard) })
			}},
		}})
	}
	return races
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

func trackerRegistry(fleet ...*busyTracker) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	for engine, tracker := range fleet {
		registry.MustRegister(prom.NewCollector(tracker, prom.Options{ConstLabels: prometheus.Labels{"engine": strconv.Itoa(engine)}}))
	}
	return registry
}

// vectorRegistry holds the fleet's series in client_golang's own vectors.
func vectorRegistry(fleet []*busyTracker) (registry *prometheus.Registry, stir stirrers) {
	registry = prometheus.NewRegistry()
	setters := map[metrics.Metric]func(labels []string, s metrics.Series){}
	for _, m := range metrics.Catalog() {
		setters[m] = registerVector(registry, m, &stir)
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
	return registry, stir
}

func registerVector(registry *prometheus.Registry, m metrics.Metric, stir *stirrers) (set func([]string, metrics.Series)) {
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
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: row.Name, Help: row.Help, Buckets: boundsOf(m)}, names)
	registry.MustRegister(vector)
	return func(labels []string, s metrics.Series) { stir.add(s, vector.WithLabelValues(labels...).Observe) }
}

// victoriaSet holds the fleet's series in VictoriaMetrics's types. It writes no help text.
func victoriaSet(fleet []*busyTracker) (set *victoria.Set, stir stirrers) {
	set = victoria.NewSet()
	for engine, tracker := range fleet {
		for s := range tracker.Stats().All() {
			row := s.Metric.Describe()
			labels := []string{fmt.Sprintf(`engine="%d"`, engine)}
			for label, value := range s.Labels() {
				labels = append(labels, fmt.Sprintf("%s=%q", label, value))
			}
			switch name := row.Name + "{" + strings.Join(labels, ",") + "}"; row.Kind {
			case metrics.KindCounter:
				set.NewFloatCounter(name).Add(s.Value)
			case metrics.KindGauge:
				set.NewGauge(name, nil).Set(s.Value)
			case metrics.KindHistogram:
				stir.add(s, set.NewPrometheusHistogramExt(name, boundsOf(s.Metric)).Update)
			}
		}
	}
	return set, stir
}
