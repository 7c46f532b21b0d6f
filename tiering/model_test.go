package tiering_test

import (
	"flag"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/internal/testkit/conformance"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

var tierLabels = []string{"0:primary", "1:fs", "2:obj"}

// model states the rules as plainly as possible, beside a tracker that gets the same calls.
type model struct {
	tracker  *tiering.MetricsTracker
	requests []*modelRequest
	jobs     []*modelJob
	promoted []promotedChunk // oldest first
	take     conformance.Take
	own      map[string]float64 // the counters that vLLM lacks
}

type tierKey struct {
	tier int
	key  lookup.Key
}

type modelRequest struct {
	tiering.Request
	counted                   map[tierKey]bool
	waiting                   map[tierKey]time.Time
	closed, touched, finished bool
}

type modelJob struct {
	tiering.Job
	promotion, finished bool
	tier, chunks        int
	began               time.Time
}

type promotedChunk = tierKey

func (m *model) reset() {
	m.take = conformance.Take{Values: map[string]float64{}, Observed: map[string][]time.Duration{}}
	m.own = map[string]float64{}
}

func (m *model) observe(name string, d time.Duration) {
	m.take.Observed[name] = append(m.take.Observed[name], d)
}

func (m *model) lookup(r *modelRequest, k tierKey, result lookup.Result, took time.Duration) {
	if r.closed || r.counted[k] || result == lookup.HitPending {
		return
	}
	began, waiting := r.waiting[k]
	if result == lookup.Retry {
		if !waiting {
			r.waiting[k] = time.Now().Add(-took)
		}
		return
	}
	r.counted[k] = true
	delete(r.waiting, k)
	m.take.Values["chunk_queries "+tierLabels[k.tier]]++
	if result == lookup.Hit {
		m.take.Values["chunk_hits "+tierLabels[k.tier]]++
	}
	if r.Timed() {
		m.observe("lookup_sync_delay "+tierLabels[k.tier], took)
		if waiting {
			m.observe("lookup_async_delay "+tierLabels[k.tier], time.Since(began))
		}
	}
}

func (m *model) close(r *modelRequest) {
	for k := range r.waiting {
		m.own["tierstat_abandoned_retries "+tierLabels[k.tier]]++
	}
	clear(r.waiting)
	r.closed = true
}

func (m *model) finishJob(j *modelJob, result jobs.Result) {
	if j.finished {
		m.own["tierstat_misuse double_finish"]++
		return
	}
	j.finished = true
	tier, kind, verb, delivered, outcome := " "+tierLabels[j.tier], "cascade", "write", j.chunks, " success"
	if j.promotion {
		kind, verb = "promotion", "read"
	}
	if result.Err != nil {
		m.take.Values[kind+"_job_failures"+tier]++
		delivered, outcome = 0, " failure"
		if j.promotion {
			delivered = result.Landed
		}
	}
	if result.Err == nil || delivered > 0 {
		m.take.Values[verb+"_bytes"+tier] += float64(100 * delivered)
		m.take.Values[verb+"_time"+tier] += result.TransferTime.Seconds()
	}
	if j.promotion {
		m.observe("promotion_latency"+tier+outcome, time.Since(j.began))
	}
}

func (m *model) settle(key lookup.Key, outcome string) {
	if i := slices.IndexFunc(m.promoted, func(c promotedChunk) bool { return c.key == key }); i >= 0 {
		m.own["tierstat_promoted_chunks "+tierLabels[m.promoted[i].tier]+" "+outcome]++
		m.promoted = slices.Delete(m.promoted, i, i+1)
	}
}

func (m *model) checkTake(t *rapid.T) {
	for _, j := range m.jobs {
		if j.finished {
			continue
		}
		tier, kind, verb := " "+tierLabels[j.tier], "cascade", "read"
		if j.promotion {
			kind, verb = "promotion", "write"
		}
		m.take.Values["active_"+kind+"_jobs"+tier]++
		m.take.Values["primary_"+verb+"_usage_perc"+tier] += float64(j.chunks) / 8
		age := "tierstat_oldest_job_age" + tier + " " + kind
		m.own[age] = max(m.own[age], time.Since(j.began).Seconds())
	}
	got := m.tracker.TakeStats()
	m.take.Check(t, got)
	own := map[string]float64{}
	for series := range got.All() {
		if name := conformance.SeriesName(series.ID); series.Value != 0 && slices.Contains(modelled, series.Metric) {
			own[name] = series.Value
		}
	}
	maps.DeleteFunc(m.own, func(_ string, value float64) bool { return value == 0 })
	require.Equal(t, m.own, own)
	require.Equal(t, !slices.ContainsFunc(m.jobs, func(j *modelJob) bool { return !j.finished }), m.tracker.CheckIdle() == nil)
	m.reset()
}

var (
	drawTier      = rapid.IntRange(0, 2)
	drawSecondary = rapid.IntRange(1, 2)
	drawResult    = rapid.SampledFrom([]lookup.Result{lookup.Miss, lookup.Hit, lookup.HitPending, lookup.Retry})
	drawDuration  = rapid.Map(rapid.Int64Range(0, 2e10), func(ns int64) time.Duration { return time.Duration(ns) })
	drawFewKeys   = rapid.SliceOfN(rapid.Uint64Range(0, 15), 0, 10)
)

func (m *model) request(t *rapid.T) *modelRequest {
	return m.requests[max(0, len(m.requests)-1-rapid.IntRange(0, 3).Draw(t, "request"))]
}

func (m *model) newRequest(t *rapid.T) {
	m.requests = append(m.requests, &modelRequest{Request: m.tracker.NewRequest(t.Context()), counted: map[tierKey]bool{}, waiting: map[tierKey]time.Time{}})
}

// scan is long enough to grow the tracker's tables.
func (m *model) scan(t *rapid.T) {
	r, tier, took, batched := m.request(t), drawTier.Draw(t, "tier"), drawDuration.Draw(t, "took"), rapid.Bool().Draw(t, "batched")
	keys := append(drawFewKeys.Draw(t, "keys"), keyRange(rapid.IntRange(0, 200).Draw(t, "first"), rapid.IntRange(0, 300).Draw(t, "run"))...)
	pattern := rapid.SliceOfN(drawResult, 1, 7).Draw(t, "results")
	results := slices.Repeat(pattern, len(keys))[:len(keys)]
	for i, key := range keys {
		each := took / time.Duration(len(keys))
		m.lookup(r, tierKey{tier, key}, results[i], each)
		if !batched {
			r.Lookup(tier, key, results[i], each)
		}
	}
	if batched {
		r.LookupBatch(tier, keys, results, took)
	}
}

func (m *model) actions() map[string]func(*rapid.T) {
	actions := map[string]func(*rapid.T){
		"request": m.newRequest,
		"take":    m.checkTake,
		"sleep":   func(t *rapid.T) { time.Sleep(drawDuration.Draw(t, "sleep")) },
		"allocated": func(t *rapid.T) {
			r := m.request(t)
			r.Allocated()
			m.close(r)
		},
		"finish": func(t *rapid.T) {
			r := m.request(t)
			r.Finish()
			m.close(r)
			r.finished = true
		},
		"clone": func(t *rapid.T) {
			r := m.request(t)
			clone := *r
			clone.Request, clone.counted, clone.waiting = r.Clone(), maps.Clone(r.counted), maps.Clone(r.waiting)
			require.Equal(t, r.Timed(), clone.Timed())
			m.requests = append(m.requests, &clone)
		},
		"touch": func(t *rapid.T) {
			r, keys := m.request(t), drawFewKeys.Draw(t, "keys")
			r.Touch(keys)
			if !r.touched && !r.finished {
				m.own["tierstat_requested_chunks"] += float64(len(keys))
			}
			r.touched = true
		},
		"start job": func(t *rapid.T) {
			j := &modelJob{promotion: rapid.Bool().Draw(t, "promotion"), tier: drawSecondary.Draw(t, "tier"), chunks: rapid.IntRange(0, 9).Draw(t, "chunks"), began: time.Now()}
			if j.promotion {
				j.Job = m.tracker.StartPromotion(j.tier, j.chunks)
			} else {
				j.Job = m.request(t).StartCascade(j.tier, j.chunks)
			}
			m.jobs = append(m.jobs, j)
		},
		"finish job": func(t *rapid.T) {
			if len(m.jobs) == 0 {
				t.Skip()
			}
			j := m.jobs[rapid.IntRange(0, len(m.jobs)-1).Draw(t, "job")]
			result := jobs.Result{Err: rapid.SampledFrom([]error{nil, errDisk}).Draw(t, "err"), Landed: rapid.IntRange(0, j.chunks).Draw(t, "landed"), TransferTime: drawDuration.Draw(t, "transfer")}
			j.Finish(result)
			m.finishJob(j, result)
		},
		"promoted": func(t *rapid.T) {
			tier, keys := drawSecondary.Draw(t, "tier"), drawFewKeys.Draw(t, "keys")
			m.tracker.ChunksPromoted(tier, keys)
			for _, key := range keys {
				m.settle(key, "wasted")
				m.promoted = append(m.promoted[max(0, len(m.promoted)-7):], promotedChunk{tier, key})
			}
		},
	}
	for outcome, report := range map[string]func([]lookup.Key){"used": m.tracker.ChunksUsed, "wasted": m.tracker.ChunksEvicted} {
		actions[outcome] = func(t *rapid.T) {
			keys := drawFewKeys.Draw(t, "keys")
			report(keys)
			for _, key := range keys {
				m.settle(key, outcome)
			}
		}
	}
	for i := range 4 { // the most common call
		actions["scan "+strconv.Itoa(i)] = m.scan
	}
	return actions
}

func TestTheTrackerCountsAsANaiveModelDoes(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" { // -rapid.seed tries others
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &model{tracker: newTracker(t, func(c *tiering.Config) { c.TimeOneIn = rapid.IntRange(0, 2).Draw(t, "TimeOneIn") })}
			m.reset()
			m.newRequest(t)
			for range 3 {
				t.Repeat(m.actions())
			}
			m.checkTake(t)
		})
	})
}

// modelled are the series that the model knows beside vLLM's.
var modelled = []metrics.Metric{metrics.Misuse, metrics.AbandonedRetries, metrics.OldestJobAge, metrics.RequestedChunks, metrics.PromotedChunks}
