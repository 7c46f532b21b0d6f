package bench

import (
	"sync"
	"time"

	victoria "github.com/VictoriaMetrics/metrics"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

const jobChunks, transferTime = 4, time.Millisecond

// jobTable's peers keep a promotion's five vLLM series. To know the oldest job,
// as the tracker always does, they also need a list under a lock.
func jobTable() Table {
	t := Table{Title: "A promotion from start to finish, ns"}
	for _, c := range []struct {
		name        string
		cores, open int
		oldest      bool
	}{
		{"1 in flight", 1, 1, true},
		{"1,000,000 in flight", 1, 1_000_000, true},
		{"1 in flight per core", 2, 1, true},
		{"1 in flight, peers without the oldest job", 1, 1, false},
	} {
		t.Races = append(t.Races, Race{Name: c.name, Cores: c.cores, Units: 1, Target: 1, Contenders: []Contender{
			{ourName, func() Worker { return trackerPromotions(c.open) }},
			{clientGolangName, func() Worker { return clientGolangPromotions().worker(c.open, c.oldest) }},
			{"VictoriaMetrics", func() Worker { return victoriaPromotions().worker(c.open, c.oldest) }},
		}})
	}
	return t
}

// peerJobs records promotions in a general library. A job is the time it began.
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

func trackerPromotions(open int) Worker {
	tracker := newTracker(2, 10_000, 1)
	return inFlight(open,
		func() tiering.Job { return tracker.StartPromotion(1, jobChunks) },
		func(job tiering.Job) { job.Finish(jobs.Result{TransferTime: transferTime}) })
}

func clientGolangPromotions() peerJobs {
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
		latency.Observe(seconds(time.Since(epoch) - began))
	}}
}

func victoriaPromotions() peerJobs {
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
		latency.Update(seconds(time.Since(epoch) - began))
	}}
}
