package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
	"github.com/tierstat/tierstat/tiering"
)

const (
	engines    = 3
	workers    = 4
	rounds     = 10
	perRound   = 100 // requests of each worker
	chunkBytes = 1000
)

// runEngine ships takes while its workers record, then prints its own totals.
// It leaves one cascade of 16 chunks in flight.
func runEngine(url string) error {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{Tiers: []tiering.Tier{{Type: "fs"}}, PrimaryChunks: 64, ChunkBytes: chunkBytes})
	if err != nil {
		return err
	}
	tracker.StartCascade(1, 16)
	for range rounds {
		var round errgroup.Group
		for range workers {
			round.Go(func() error {
				for i := range lookup.Key(perRound) {
					serveRequest(tracker, i)
					if i == perRound/2 {
						if err := ship(url, tracker); err != nil {
							return err
						}
					}
				}
				return nil
			})
		}
		if err := round.Wait(); err != nil {
			return err
		}
	}
	if err := ship(url, tracker); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(tracker.Stats())
}

// serveRequest wants three chunks: one is in RAM, one on disk, and one is never asked about.
func serveRequest(tracker *tiering.MetricsTracker, n lookup.Key) {
	keys := []lookup.Key{3 * n, 3*n + 1, 3*n + 2}
	request := tracker.NewRequest(context.Background())
	defer request.Finish()
	request.Touch(keys)
	request.LookupBatch(tiering.Primary, keys[:2], []lookup.Result{lookup.Hit, lookup.Miss}, 2*time.Microsecond)
	request.Lookup(1, keys[1], lookup.Hit, time.Millisecond)
	request.StartPromotion(1, 1).Finish(jobs.Result{TransferTime: 3 * time.Millisecond})
}

func ship(url string, tracker *tiering.MetricsTracker) error {
	take, err := json.Marshal(tracker.TakeStats())
	if err != nil {
		return err
	}
	response, err := http.Post(url, "application/json", bytes.NewReader(take))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the front end answers %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

func TestTakesShippedAsJSONAddUpExactly(t *testing.T) {
	t.Parallel()
	var (
		accumulators [engines]metrics.Accumulator
		collectors   []prometheus.Collector
		takes        atomic.Int64
	)
	mux := http.NewServeMux()
	for i := range accumulators {
		collectors = append(collectors, prom.NewCollector(&accumulators[i], prom.Options{ConstLabels: prometheus.Labels{"engine": strconv.Itoa(i)}}))
		mux.HandleFunc(fmt.Sprintf("POST /%d", i), func(w http.ResponseWriter, r *http.Request) {
			var take metrics.Snapshot
			if err := json.NewDecoder(r.Body).Decode(&take); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			accumulators[i].Add(take)
			takes.Add(1)
		})
	}
	frontEnd := httptest.NewServer(mux)
	defer frontEnd.Close()

	self, err := os.Executable()
	require.NoError(t, err)
	var running sync.WaitGroup
	for i := range accumulators {
		running.Go(func() {
			engine := exec.CommandContext(t.Context(), self)
			engine.Env, engine.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s/%d", frontEndVariable, frontEnd.URL, i)), t.Output()
			printed, err := engine.Output()
			var own metrics.Snapshot
			if assert.NoError(t, err) && assert.NoError(t, json.Unmarshal(printed, &own)) {
				assert.Equal(t, exactCounts(own), exactCounts(accumulators[i].Stats()), "engine %d", i)
			}
		})
	}
	running.Wait()
	assert.EqualValues(t, engines*(rounds*workers+1), takes.Load())

	const requests = engines * rounds * workers * perRound
	got := scrapeTotals(t, serveMetrics(t, collectors...))
	for m, want := range map[metrics.Metric]float64{
		metrics.RequestedChunks:  3 * requests,
		metrics.ChunkQueries:     3 * requests,
		metrics.ChunkHits:        2 * requests,
		metrics.LookupSyncDelay:  3 * requests,
		metrics.PromotionLatency: requests,
		metrics.ReadBytes:        chunkBytes * requests,
		metrics.ReadTime:         0.003 * requests,
		metrics.ActivePromotions: 0,
		metrics.ActiveCascades:   engines,
		metrics.PrimaryReadUsage: 0.25 * engines,
		metrics.Misuse:           0,
	} {
		if assert.Contains(t, got, m.String()) {
			assert.Equal(t, want, got[m.String()], m)
		}
	}
}

// exactCounts describes every counter, and every histogram down to its finest buckets.
func exactCounts(s metrics.Snapshot) map[metrics.ID]string {
	counts := map[metrics.ID]string{}
	for series := range s.All() {
		if series.Metric.Describe().Kind != metrics.KindGauge {
			h := series.Histogram
			counts[series.ID] = fmt.Sprint(series.Value, h.Count(), h.Sum(), maps.Collect(h.Exponential()))
		}
	}
	return counts
}

// scrapeTotals adds up each metric's series; for a histogram, their counts.
func scrapeTotals(t *testing.T, address string) map[string]float64 {
	response, err := http.Get("http://" + address)
	require.NoError(t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	require.NoError(t, err)
	totals := map[string]float64{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			totals[name] += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return totals
}
