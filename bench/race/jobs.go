package race

import (
	"sync"
	"sync/atomic"
	"time"

	victoria "github.com/VictoriaMetrics/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/uber-go/tally/v4"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

const jobChunks, transferTime = 4, time.Millisecond

// jobRaces' peers keep a job's vLLM series: five for a promotion, and four for a
// cascade. To know the oldest job, as the tracker does, they also need a list under a lock.
func jobRaces() (races []Race) {
	for _, c := range []struct {
		name              string
		cores, open       int
		promotion, oldest bool
	}{
		{"Promotion, 1 in flight on each core", 1, 1, true, true},
		{"Promotion, 1 in flight on each core", 2, 1, true, true},
		{"Promotion, 64 in flight", 1, 64, true, true},
		{"Promotion, 1,000,000 in flight", 1, 1_000_000, true, true},
		{"Promotion; peers do not know the oldest job", 1, 1, true, false},
		{"Cascade with no detector", 1, 1, false, true},
	} {
		peer := func(name string, bind func(promotion bool) peerJobs) Contender {
			return Contender{Name: name, Setup: func() Worker { return bind(c.promotion).worker(c.open, c.oldest) }}
		}
		races = append(races, Race{Name: c.name, Cores: c.cores, Units: 1, Contenders: []Contender{
			{Name: ourName, Setup: func() Worker { return trackerJobs(c.open, c.promotion) }},
			peer(clientGolangName, clientGolangJobs), peer(victoriaName, victoriaJobs), peer(tallyName, tallyJobs),
		}})
	}
	return races
}

// peerJobs records jobs in a general library. A job is the time it began.
type peerJobs struct {
	start  func() time.Duration
	finish func(time.Duration)
}

type listedJob struct {
	began          time.Duration
	earlier, later *listedJob
}

func (p peerJobs) worker(open int, oldest bool) Worker {
	if !oldest {
		return inFlight(open, p.start, p.finish)
	}
	var mu sync.Mutex
	var free *listedJob
	ring := new(listedJob)
	ring.earlier, ring.later = ring, ring
	return inFlight(open, func() *listedJob {
		began := p.start()
		mu.Lock()
		job := free
		if job == nil {
			job = new(listedJob)
		}
		free, *job = job.later, listedJob{began, ring.earlier, ring}
		ring.earlier.later, ring.earlier = job, job
		mu.Unlock()
		return job
	}, func(job *listedJob) {
		p.finish(job.began)
		mu.Lock()
		job.earlier.later, job.later.earlier = job.later, job.earlier
		job.later, free = free, job
		mu.Unlock()
	})
}

// inFlight keeps open jobs going; its operation finishes the oldest and starts another.
func inFlight[Job tiering.Job | time.Duration | *listedJob](open int, start func() Job, finish func(Job)) Worker {
	return func(int) func(int) {
		started := make([]Job, open, open+16) // padded
		for i := range started {
			started[i] = start()
		}
		return func(n int) {
			job := &started[n%open]
			finish(*job)
			*job = start()
		}
	}
}

func trackerJobs(open int, promotion bool) Worker {
	tracker := must(tiering.NewMetricsTracker(tiering.Config{Tiers: []tiering.Tier{{Type: "fs"}}, PrimaryChunks: 10_000, ChunkBytes: chunkBytes}))
	start := func() tiering.Job { return tracker.StartCascade(1, jobChunks) }
	if promotion {
		start = func() tiering.Job { return tracker.StartPromotion(1, jobChunks) }
	}
	return inFlight(open, start, func(job tiering.Job) { job.Finish(jobs.Result{TransferTime: transferTime}) })
}

func clientGolangJobs(promotion bool) peerJobs {
	epoch := time.Now()
	active, pinned := prometheus.NewGauge(prometheus.GaugeOpts{Name: "active"}), prometheus.NewGauge(prometheus.GaugeOpts{Name: "pinned"})
	bytes, moving := prometheus.NewCounter(prometheus.CounterOpts{Name: "bytes"}), prometheus.NewCounter(prometheus.CounterOpts{Name: "time"})
	latency := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "latency", Buckets: boundsOf(metrics.PromotionLatency)})
	return peerJobs{func() time.Duration {
		active.Inc()
		pinned.Add(jobChunks)
		return time.Since(epoch)
	}, func(began time.Duration) {
		active.Dec()
		pinned.Sub(jobChunks)
		bytes.Add(jobChunks * chunkBytes)
		moving.Add(seconds(transferTime))
		if promotion {
			latency.Observe(seconds(time.Since(epoch) - began))
		}
	}}
}

func victoriaJobs(promotion bool) peerJobs {
	epoch, set := time.Now(), victoria.NewSet()
	active, pinned, bytes := set.NewCounter("active"), set.NewCounter("pinned"), set.NewCounter("bytes")
	moving, latency := set.NewCounter("time_ns"), set.NewPrometheusHistogramExt("latency", boundsOf(metrics.PromotionLatency))
	return peerJobs{func() time.Duration {
		active.Inc()
		pinned.Add(jobChunks)
		return time.Since(epoch)
	}, func(began time.Duration) {
		active.Dec()
		pinned.Add(-jobChunks)
		bytes.Add(jobChunks * chunkBytes)
		moving.Add(int(transferTime))
		if promotion {
			latency.Update(seconds(time.Since(epoch) - began))
		}
	}}
}

// tallyJobs keeps its own totals in flight, since a tally gauge can only be set.
func tallyJobs(promotion bool) peerJobs {
	epoch := time.Now()
	scope, _ := tally.NewRootScope(tally.ScopeOptions{Reporter: tally.NullStatsReporter}, 0)
	var active, pinned atomic.Int64
	bytes, moving := scope.Counter("bytes"), scope.Counter("time_ns")
	latency := scope.Histogram("latency", tally.DurationBuckets(metrics.PromotionLatency.Describe().Bounds))
	return peerJobs{func() time.Duration {
		active.Add(1)
		pinned.Add(jobChunks)
		return time.Since(epoch)
	}, func(began time.Duration) {
		active.Add(-1)
		pinned.Add(-jobChunks)
		bytes.Inc(jobChunks * chunkBytes)
		moving.Inc(int64(transferTime))
		if promotion {
			latency.RecordDuration(time.Since(epoch) - began)
		}
	}}
}
