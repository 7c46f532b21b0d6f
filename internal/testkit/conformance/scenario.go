// Package conformance replays scenarios whose expected values come from vLLM's
// tracker, for the tests of the tracker and of each exporter.
package conformance

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

//go:embed testdata/*.json
var files embed.FS

// Scenario is a tracker's config and the calls made on it.
type Scenario struct {
	Name          string   `json:"name"`
	Tiers         []string `json:"tiers"`
	PrimaryChunks int      `json:"primary_chunks"`
	ChunkBytes    int64    `json:"chunk_bytes"`
	Steps         []step   `json:"steps"`
	// Batched sends each run of like lookups through LookupBatch.
	Batched bool `json:"-"`
}

type step struct {
	Op, Result                     string
	Req, Job, Tier, Chunks, Landed int
	Key                            lookup.Key
	NS                             time.Duration
	Failed, Idle                   bool
	Value                          float64
	Take
}

// Each runs test on every scenario, as a subtest in virtual time.
func Each(t *testing.T, test func(*testing.T, Scenario)) {
	paths, err := fs.Glob(files, "testdata/*.json")
	require.NoError(t, err)
	for _, path := range paths {
		data, err := files.ReadFile(path)
		require.NoError(t, err)
		var scenarios []Scenario
		require.NoError(t, json.Unmarshal(data, &scenarios))
		require.NotEmpty(t, scenarios)
		for _, scenario := range scenarios {
			t.Run(scenario.Name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { test(t, scenario) })
			})
		}
	}
}

// refuser refuses every store, and reports the latency that it was last given.
type refuser struct{ latency float64 }

func (*refuser) Admit(backpressure.Backlog) bool     { return false }
func (*refuser) Observe(int64, time.Duration, error) {}
func (r *refuser) Latency() float64                  { return r.latency }

// Run makes the scenario's calls on a new tracker. Where vLLM's tracker was
// taken it calls atTake, with what that take held.
func (s Scenario) Run(t *testing.T, atTake func(*tiering.MetricsTracker, Take)) {
	config := tiering.Config{PrimaryChunks: s.PrimaryChunks, ChunkBytes: s.ChunkBytes}
	detectors := make([]refuser, len(s.Tiers))
	for i, name := range s.Tiers {
		config.Tiers = append(config.Tiers, tiering.Tier{Type: name, Backpressure: &detectors[i]})
	}
	tracker, err := tiering.NewMetricsTracker(config)
	require.NoError(t, err)
	requests, started := map[int]tiering.Request{}, map[int]tiering.Job{}
	for i := 0; i < len(s.Steps); i++ {
		switch step := s.Steps[i]; step.Op {
		case "sleep":
			time.Sleep(step.NS)
		case "request":
			requests[step.Req] = tracker.NewRequest(t.Context())
		case "allocated":
			requests[step.Req].Allocated()
		case "finish":
			requests[step.Req].Finish()
		case "lookup":
			if s.Batched {
				i += lookupBatch(requests[step.Req], s.Steps[i:]) - 1
			} else {
				requests[step.Req].Lookup(step.Tier, step.Key, results[step.Result], step.NS)
			}
		case "promotion":
			started[step.Job] = tracker.StartPromotion(step.Tier, step.Chunks)
		case "cascade":
			started[step.Job] = tracker.StartCascade(step.Tier, step.Chunks)
		case "job_done":
			result := jobs.Result{Landed: step.Landed, TransferTime: step.NS}
			if step.Failed {
				result.Err = errors.New("failed")
			}
			started[step.Job].Finish(result)
		case "allocation_failure":
			tracker.PromotionAllocationFailed()
		case "store_latency":
			detectors[step.Tier-1].latency = step.Value
		case "store_refused":
			require.False(t, tracker.AdmitStore(step.Tier, step.Chunks), "step %d", i)
		case "idle":
			require.Equal(t, step.Idle, tracker.CheckIdle() == nil, "step %d", i)
		case "take":
			atTake(tracker, step.Take)
		default:
			t.Fatalf("step %d: unknown op %q", i, step.Op)
		}
	}
}

var results = map[string]lookup.Result{"miss": lookup.Miss, "hit": lookup.Hit, "hit_pending": lookup.HitPending, "retry": lookup.Retry}

// lookupBatch sends the leading steps that differ only in key and result, and
// returns their number.
func lookupBatch(request tiering.Request, steps []step) int {
	var keys []lookup.Key
	var answers []lookup.Result
	first := steps[0]
	for _, step := range steps {
		if step.Op != first.Op || step.Req != first.Req || step.Tier != first.Tier || step.NS != first.NS {
			break
		}
		keys, answers = append(keys, step.Key), append(answers, results[step.Result])
	}
	request.LookupBatch(first.Tier, keys, answers, first.NS*time.Duration(len(keys)))
	return len(keys)
}
