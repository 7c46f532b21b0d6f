package page

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

type sourceFunc func() metrics.Snapshot

func (f sourceFunc) Stats() metrics.Snapshot { return f() }

func newTracker(t *testing.T) *tiering.MetricsTracker {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 100})
	require.NoError(t, err)
	return tracker
}

// serve reports a request of 100 tokens.
func serve(tracker *tiering.MetricsTracker, cached int) *tiering.MetricsTracker {
	request := tracker.NewRequest(context.Background())
	request.Served(tiering.Reuse{Tokens: 100, Tiers: []int{cached}})
	request.Finish()
	return tracker
}

// serveFor reports a request between every two readings.
func serveFor(tracker *tiering.MetricsTracker, cached int, span time.Duration) {
	for range span / tick {
		time.Sleep(tick / 2)
		serve(tracker, cached)
		time.Sleep(tick / 2)
	}
	synctest.Wait()
}

func get(h http.Handler, query string) (page string, status int) {
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/any/path?"+query, nil))
	return answer.Body.String(), answer.Code
}

// found returns the first group of each match in a page.
func found(h http.Handler, query, pattern string) (all []string) {
	page, _ := get(h, query)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		all = append(all, html.UnescapeString(match[1]))
	}
	return all
}

func hitRate(h http.Handler, query string) string {
	return strings.Join(found(h, query, `<dt>Hit rate</dt><dd>(.*?)<`), "")
}

const (
	chosenLink = `aria-current="true">(.*?)<`
	engineLink = `<th scope="row"><a [^>]*>(.*?)<`
)

func TestEachWindowCountsItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := newTracker(t)
		h := NewHandler(t.Context(), tracker, Options{})
		// These times end on the steps of the hour's window, so that its share is exact.
		serveFor(tracker, 100, 60*time.Minute)
		serveFor(tracker, 70, 55*time.Minute)
		serveFor(tracker, 10, 5*time.Minute)
		for query, want := range map[string]string{
			"": "10.0%", "window=5m": "10.0%", "window=1H": "65.0%", "window=1d": "82.5%", "window=all": "82.5%", "window=%zz;": "10.0%",
		} {
			assert.Equal(t, want, hitRate(h, query), query)
		}
		assert.Equal(t, []string{"Hour"}, found(h, "window=1h", chosenLink))
		assert.Contains(t, found(h, "proxy=kept", `href="(\?.*?)"`), "?proxy=kept&window=1d")

		points := found(h, "window=1h", `0:primary </i><b>([\d.]+)%`)
		require.Len(t, points, 45, "an hour in steps of 80 s")
		assert.Equal(t, []string{"70.0", "25.0", "10.0"}, points[40:43], "the fall comes a quarter into its step")
	})
}

func TestAnIdleWindowIsUnknownAndNeverZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := newTracker(t)
		h := NewHandler(t.Context(), tracker, Options{Waiting: "Send one."})
		page, _ := get(h, "")
		assert.Contains(t, page, "Send one.")
		assert.Equal(t, "unknown", hitRate(h, ""))
		assert.NotContains(t, page, "0.0%")

		serveFor(tracker, 50, time.Minute)
		time.Sleep(10 * time.Minute)
		page, _ = get(h, "window=5m")
		assert.Contains(t, page, "No request has been seen in this window")
		assert.NotContains(t, page, "0.0%")
		assert.Equal(t, []string{"Hour"}, found(h, "", chosenLink), "without a choice, the shortest window that has figures")
		assert.Equal(t, "50.0%", hitRate(h, ""))
	})
}

func TestARestartedSourceCountsFromItsRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var current atomic.Pointer[tiering.MetricsTracker]
		current.Store(newTracker(t))
		h := NewHandler(t.Context(), sourceFunc(func() metrics.Snapshot { return current.Load().Stats() }), Options{})
		serveFor(current.Load(), 90, 10*time.Minute)
		current.Store(newTracker(t))
		serveFor(current.Load(), 20, time.Minute)
		assert.Equal(t, "20.0%", hitRate(h, ""))
		assert.Equal(t, []string{"60 s"}, found(h, "", `<p>Jan .*? · (.*?)<`))
		points := found(h, "", `0:primary </i><b>([\d.]+)%`)
		assert.Equal(t, strings.Repeat("90.0", 48)+strings.Repeat("20.0", 12), strings.Join(points, ""))
	})
}

func TestASumThatLosesAMemberLeavesAGapAndNoSpike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stays, leaves := newTracker(t), serve(newTracker(t), 0)
		var left atomic.Bool
		h := NewHandler(t.Context(), sourceFunc(func() metrics.Snapshot {
			if left.Load() {
				return metrics.Sum(stays.Stats())
			}
			return metrics.Sum(stays.Stats(), leaves.Stats())
		}), Options{})
		serveFor(stays, 90, 10*time.Minute)
		for range 1000 {
			serve(leaves, 0)
		}
		time.Sleep(6 * time.Minute)
		serveFor(stays, 20, time.Minute)
		left.Store(true)
		serveFor(stays, 20, time.Minute)
		assert.Equal(t, "20.0%", hitRate(h, ""))
		assert.Equal(t, strings.Repeat("20.0", 23), strings.Join(found(h, "", `0:primary </i><b>([\d.]+)%`), ""))
	})
}

func TestAWatchedEnginesPastIsNotTheLastFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, err := kvevents.NewObserver(kvevents.Config{})
		require.NoError(t, err)
		h := NewHandler(t.Context(), observer, Options{})
		// The engine hit 90% for a week, and hits 10% now.
		read := func(polls uint64) {
			time.Sleep(2 * time.Second)
			observer.SetCounters(kvevents.Counters{Engine: kvevents.VLLM, PromptTokens: 1e9 + 100*polls, DeviceTokens: 9e8 + 10*polls})
		}
		read(0)
		assert.Equal(t, []string{"Since the start"}, found(h, "", chosenLink))
		assert.Equal(t, "90.0%", hitRate(h, ""))
		for polls := range uint64(10) {
			read(polls + 1)
		}
		assert.Equal(t, "10.0%", hitRate(h, ""))
		assert.Equal(t, "90.0%", hitRate(h, "window=all"))
		assert.NotContains(t, found(h, "", `device </i><b>([\d.]+)%`), "90.0")
	})
}

func TestAnOldEngineJoinsAFleetWithoutItsPast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet, err := tiering.NewFleet(tiering.FleetConfig{})
		require.NoError(t, err)
		h := NewHandler(t.Context(), fleet, Options{})
		// Each engine had hit 90% before it was watched, and hits 10% now.
		var counts []*kvevents.Counters
		var observers []*kvevents.Observer
		for range 3 {
			observer, err := kvevents.NewObserver(kvevents.Config{Fleet: fleet})
			require.NoError(t, err)
			counts = append(counts, &kvevents.Counters{Engine: kvevents.VLLM, PromptTokens: 1e9, DeviceTokens: 6e8, HostTokens: 3e8})
			observers = append(observers, observer)
			for poll := range 50 {
				time.Sleep(3 * time.Second)
				for i, c := range counts {
					observers[i].SetCounters(*c)
					c.PromptTokens, c.DeviceTokens = c.PromptTokens+100, c.DeviceTokens+10
				}
				if len(observers) > 1 && poll%49 == 0 {
					assert.Equal(t, []string{"10.0%", "10.0%", "90.0%"}, []string{hitRate(h, "window=5m"), hitRate(h, "window=1h"), hitRate(h, "window=all")})
				}
			}
		}
		assert.Equal(t, []string{"29,700"}, found(h, "window=1h", `of ([\d,]+) prompt tokens`), "no token since is lost")
		assert.Equal(t, []string{"10.0"}, slices.Compact(found(h, "window=1h", `device </i><b>([\d.]+)%`)))
		observers[2].LeaveFleet()
		assert.Equal(t, "10.0%", hitRate(h, "window=5m"))
	})
}

func TestDoubtsComeBeforeTheFirstRequest(t *testing.T) {
	doubtful := metrics.Snapshot(series.Collect(map[series.ID]series.Cell{{Metric: uint8(metrics.FailedChecks), Variant: "<odd>"}: {Gauge: 1}}, time.Now(), time.Now()))
	h := NewHandler(t.Context(), sourceFunc(func() metrics.Snapshot { return doubtful }), Options{Notices: func() []string { return []string{"a", "b", "c", "d", "e"} }})
	assert.Equal(t, []string{"warning", "warning", "warning", "aside", "warning", "plain"}, found(h, "", `class="sentence (\w+)"`))
	page, _ := get(h, "")
	assert.Contains(t, page, "And 2 more notices.")
	assert.Contains(t, page, "doubt (&lt;odd&gt;)")
}

func TestAHostsPanicsStayInThePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := sourceFunc(func() metrics.Snapshot { panic("no <stats>") })
		good := serve(newTracker(t), 50)
		for status, handlers := range map[int][]http.Handler{
			http.StatusInternalServerError: {
				NewHandler(t.Context(), broken, Options{}),
				NewHandler(t.Context(), good, Options{Engines: func() []Engine { panic("no list") }}),
			},
			http.StatusOK: {
				NewHandler(t.Context(), nil, Options{}),
				NewHandler(t.Context(), (*tiering.MetricsTracker)(nil), Options{}),
				NewHandler(t.Context(), good, Options{Engines: func() []Engine { return []Engine{{Name: "a", Source: broken}, {}, {}} }}),
			},
		} {
			time.Sleep(time.Minute)
			for i, h := range handlers {
				page, got := get(h, "")
				assert.Equal(t, status, got, i)
				assert.NotContains(t, page, "<stats>")
			}
		}
	})
}

func TestReadingStopsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		ctx, stop := context.WithCancel(t.Context())
		h := NewHandler(ctx, sourceFunc(func() metrics.Snapshot { reads.Add(1); return metrics.Snapshot{} }), Options{})
		time.Sleep(time.Minute + time.Second)
		stop()
		time.Sleep(time.Hour)
		assert.EqualValues(t, 13, reads.Load())
		_, status := get(h, "")
		assert.Equal(t, http.StatusOK, status)
	})
}

func TestAWindowWithoutAReadingIsUnknownAndNotTheLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := newTracker(t)
		ctx, stop := context.WithCancel(t.Context())
		h := NewHandler(ctx, tracker, Options{})
		serveFor(tracker, 90, 10*time.Minute)
		stop()
		serveFor(tracker, 10, 10*time.Minute)
		assert.Equal(t, "unknown", hitRate(h, "window=5m"))
		page, _ := get(h, "window=5m")
		assert.Contains(t, page, "no reading to count from")
		assert.Contains(t, page, "stopped adding to the history")
		assert.Equal(t, []string{"Hour"}, found(h, "", chosenLink))
		assert.Equal(t, "50.0%", hitRate(h, ""))
	})
}

func TestItOnlyReadsAndGivesTextToThoseWhoWantIt(t *testing.T) {
	h := NewHandler(t.Context(), newTracker(t), Options{Text: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "text") })})
	ask := func(method, accept, query string) *httptest.ResponseRecorder {
		answer, request := httptest.NewRecorder(), httptest.NewRequest(method, "/?"+query, nil)
		request.Header.Set("Accept", accept)
		h.ServeHTTP(answer, request)
		return answer
	}
	assert.Equal(t, "text", ask(http.MethodGet, "*/*", "").Body.String())
	assert.Equal(t, http.StatusMethodNotAllowed, ask(http.MethodPost, "text/html", "").Code)
	assert.Equal(t, http.StatusRequestURITooLong, ask(http.MethodGet, "text/html", strings.Repeat("a", 3000)).Code)
	header := ask(http.MethodGet, "Text/HTML,*/*;q=0.8", "").Header()
	assert.Equal(t, "text/html; charset=utf-8", header.Get("Content-Type"))
	assert.Equal(t, "Accept", header.Get("Vary"))
	assert.Regexp(t, `^default-src 'none'; style-src 'sha256-[^ ]+'; script-src 'sha256-[^ ]+';`, header.Get("Content-Security-Policy"))
}

// fleetOf has engines pod-0 and up, whose hit rates fall from 60% by a point each, and one that has served nothing.
func fleetOf(t *testing.T, size int) http.Handler {
	engines := []Engine{{Name: "idle", Source: newTracker(t), Status: "not connected"}}
	for i := range size {
		engines = append(engines, Engine{Name: fmt.Sprint("pod-", i), Source: serve(newTracker(t), 60-i), Fleet: []string{"even", "odd"}[i%2]})
	}
	return NewHandler(t.Context(), serve(newTracker(t), 99), Options{
		Engines: func() []Engine { return engines },
		Fleets:  func() []Engine { return []Engine{{Name: "odd", Source: serve(newTracker(t), 1)}} },
	})
}

func TestTheEnginesSortWithUnknownsLast(t *testing.T) {
	h := fleetOf(t, 3)
	for query, want := range map[string]string{
		"":               "odd pod-2 pod-1 pod-0 idle",
		"sort=-hit-rate": "odd pod-0 pod-1 pod-2 idle",
		"sort=-name":     "odd pod-2 pod-1 pod-0 idle",
		"sort=-trouble":  "odd idle pod-0 pod-1 pod-2",
		"fleet=odd":      "pod-1",
		"engine=pod-1":   "",
	} {
		assert.Equal(t, want, strings.Join(found(h, query, engineLink), " "), query)
	}
	assert.Equal(t, []string{"99.0%", "1.0%", "59.0%"}, []string{hitRate(h, ""), hitRate(h, "fleet=odd"), hitRate(h, "engine=pod-1&fleet=odd")})
	page, status := get(h, "engine=%3Cgone%3E")
	assert.Equal(t, http.StatusNotFound, status)
	assert.Contains(t, page, "&lt;gone&gt;")
}

func TestALargeFleetComesInPagesAndCanBeSearched(t *testing.T) {
	h := fleetOf(t, 30)
	assert.Len(t, found(h, "", engineLink), 1+rowsPerPage)
	assert.Equal(t, "odd pod-24 pod-25 pod-26 pod-27 pod-28 pod-29", strings.Join(found(h, "sort=name&page=99", engineLink), " "))
	assert.Equal(t, "odd pod-7 pod-17 pod-27", strings.Join(found(h, "sort=name&find=+7&page=-1", engineLink), " "))
	page, _ := get(h, "find=%22%3E")
	assert.Contains(t, page, "No engine&#39;s name has that text.")
	assert.Contains(t, page, `value="&#34;&gt;"`)
}

func TestReadersTakeATenthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, pages := newAllowance(), 0
		ask := func(ctx context.Context, query string) drawn {
			return a.spend(ctx, query, func() drawn {
				pages++
				time.Sleep(100 * time.Millisecond)
				return drawn{[]byte(query), http.StatusOK}
			})
		}
		began := time.Now()
		for i := range 10 {
			ask(t.Context(), fmt.Sprint(i))
		}
		assert.Equal(t, time.Second, time.Since(began), "a reader who clicks around never waits")
		for i := range 100 {
			assert.Equal(t, fmt.Sprint(i), string(ask(t.Context(), fmt.Sprint(i)).html))
		}
		assert.InDelta(t, 100, time.Since(began).Seconds(), 1)

		assert.Equal(t, "99", string(ask(t.Context(), "99").html))
		gone, leave := context.WithCancel(t.Context())
		leave()
		assert.Equal(t, http.StatusServiceUnavailable, ask(gone, "other").status)
		assert.Equal(t, 110, pages, "neither of those was made")
		time.Sleep(time.Second)
		ask(t.Context(), "99")
		assert.Equal(t, 111, pages)

		a.spend(t.Context(), "stalled", func() drawn { time.Sleep(time.Hour); return drawn{} })
		assert.Equal(t, "stalled", string(ask(t.Context(), "stalled").html), "a stall is not charged")
	})
}

func TestReadersAndTheRecorderShareNothingUnguarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := newTracker(t)
		h := NewHandler(t.Context(), tracker, Options{Engines: func() []Engine { return []Engine{{Name: "a", Source: tracker}} }})
		var readers sync.WaitGroup
		for _, query := range []string{"", "engine=a", "window=all"} {
			readers.Go(func() {
				for range 10 {
					time.Sleep(tick)
					assert.Equal(t, "50.0%", hitRate(h, query))
				}
			})
		}
		serveFor(tracker, 50, time.Minute)
		readers.Wait()
	})
}
