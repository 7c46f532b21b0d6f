package page

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// drawEach makes a page at each turn, whatever the allowance, and returns its size.
func drawEach(b *testing.B, h handler, query string) (bytes int) {
	fields, err := url.ParseQuery(query)
	require.NoError(b, err)
	for b.Loop() {
		bytes = len(h.draw(fields).html)
	}
	return bytes
}

func BenchmarkPage(b *testing.B) {
	for _, engines := range []int{0, 1000} {
		h, bytes := afterADay(newBusyEngine(b, 1, 1), engines)
		for _, query := range []string{"window=5m", "window=1d", "window=1d&sort=-gain"} {
			b.Run(fmt.Sprintf("engines=%d/%s", engines, query), func(b *testing.B) {
				b.ReportMetric(float64(drawEach(b, h, query))/1000, "page-kB")
				b.ReportMetric(float64(bytes)/(1<<20), "history-MiB")
			})
		}
	}
}

// BenchmarkFleetOfTrackers includes the time to read real trackers, which BenchmarkPage leaves out.
func BenchmarkFleetOfTrackers(b *testing.B) {
	fleet, err := tiering.NewFleet(tiering.FleetConfig{})
	require.NoError(b, err)
	var engines []Engine
	var trackers []*tiering.MetricsTracker
	for i := range 1000 {
		tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 200, ChunkBytes: 1 << 20, Tiers: []tiering.Tier{{Type: "fs"}}, Fleet: fleet})
		require.NoError(b, err)
		trackers, engines = append(trackers, tracker), append(engines, Engine{Name: fmt.Sprint("pod-", i), Source: tracker})
	}
	random := rand.New(rand.NewPCG(1, 2))
	work := func(requests int) {
		for _, tracker := range trackers {
			for range requests {
				keys := []lookup.Key{random.Uint64N(1e5), random.Uint64N(1e5)}
				request := tracker.NewRequest(b.Context())
				request.Touch(keys)
				request.Lookup(tiering.Primary, keys[0], lookup.Miss, time.Duration(random.Int64N(1e5)))
				request.Lookup(1, keys[0], lookup.Miss, time.Duration(random.Int64N(1e7)))
				request.StartPromotion(1, 1).Finish(jobs.Result{})
				request.Served(tiering.Reuse{Tokens: 32, Computed: keys})
				request.Finish()
				tracker.ChunksStored(tiering.Primary, keys)
				tracker.ChunksEvicted(keys[:1])
			}
		}
	}
	h := handler{newRecorder(fleet, Options{Engines: func() []Engine { return engines }}), newAllowance()}
	h.began = h.began.Add(-10 * time.Minute)
	for now := time.Duration(0); now < 10*time.Minute; now += 6 * tick {
		work(10)
		h.record(now)
	}
	for _, query := range []string{"window=5m", "window=5m&sort=-gain"} {
		b.Run(query, func(b *testing.B) {
			drawEach(b, h, query)
		})
	}
	b.Run("reading", func(b *testing.B) {
		for now := 10 * time.Minute; b.Loop(); now += tick {
			h.record(now)
		}
	})
}

// BenchmarkRecording shows what a reader who reloads without a pause costs the host's requests.
func BenchmarkRecording(b *testing.B) {
	for _, readers := range []int{0, 1, 16} {
		b.Run(fmt.Sprint("readers=", readers), func(b *testing.B) {
			tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 1000})
			require.NoError(b, err)
			h := NewHandler(b.Context(), tracker, Options{})
			h.(handler).allowance.paidAt = time.Now() // The first second's burst is over.
			for reader := range readers {
				go func() {
					// Each asks for another address, so none is spared by the last page.
					for n := 0; b.Context().Err() == nil; n++ {
						h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(b.Context(), http.MethodGet, fmt.Sprint("/?n=", n, "&reader=", reader), nil))
					}
				}()
			}
			for b.Loop() {
				serve(tracker, 50)
			}
		})
	}
}
