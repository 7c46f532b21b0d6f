package report

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/bench/internal/browsertest"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

const markup = `</title><b id="stray">é & "q"</b>`

// secondOf returns a second in which 90% of the tokens were cached, and a chunk was evicted.
func secondOf(t *testing.T) metrics.Snapshot {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 10, ChunkBytes: 1})
	require.NoError(t, err)
	keys := []lookup.Key{1}
	tracker.SetUsage(tiering.Primary, tiering.Usage{Chunks: 5, CapacityChunks: 10})
	tracker.ChunksStored(tiering.Primary, keys)
	tracker.ChunksEvicted(keys)
	request := tracker.NewRequest(t.Context())
	request.Touch(keys)
	request.Served(tiering.Reuse{Class: markup, Tokens: 10, Tiers: []int{9}, Computed: keys})
	request.Finish()
	return tracker.Stats()
}

// runOf has markup wherever text comes from outside, a gap in every third second,
// and a fault in every tenth.
func runOf(t *testing.T, seconds int) *results.Run {
	second := secondOf(t)
	run := &results.Run{
		Name: markup, Tag: markup, Description: markup, Config: map[string]string{"tag": markup, "name": strings.Repeat("W", 200)},
		Measured: load.Result{
			OpenLoop: true, Total: load.Stats{Requests: 12345, Failures: 1},
			Operations: []load.Operation{{Name: "request_from_primary"}}, Failures: []load.Failure{{Cause: markup}},
		},
		Server: results.ServerSummary{Figures: harvest.Figures{Counted: second}},
		Status: results.Status{Error: markup, Warnings: []string{markup}},
	}
	for i := range seconds {
		measured, watched := load.Second{Length: time.Second}, metrics.Snapshot{}
		if i%3 != 2 {
			measured.Stats, watched = load.Stats{Requests: 5, Rate: 5, P50: 0.02, P95: 1, P99: float64(i + 1)}, second
		}
		if at := time.Duration(i) * time.Second; i%10 == 5 {
			run.Faults = append(run.Faults, results.Fault{Name: "slow", From: at, To: at + time.Second})
		}
		run.Measured.History, run.Watched.History = append(run.Measured.History, measured), append(run.Watched.History, watched)
	}
	return run
}

func TestRunsOfAnyLengthDrawInBoundedSpace(t *testing.T) {
	for _, seconds := range []int{0, 1, 2, 11, maxPoints, maxPoints + 1, 10_000} {
		page := HTML(runOf(t, seconds))
		assert.Less(t, len(page), 300_000, seconds)
		assert.NotRegexp(t, `NaN|Inf|>-\d+%|%!`, string(page), seconds)
	}
}

func TestARunWithoutFiguresSaysSo(t *testing.T) {
	page := string(HTML(&results.Run{Measured: load.Result{History: make([]load.Second, 1)}}))
	assert.Equal(t, 1, strings.Count(page, `class="plot"`), "only throughput is known")
	assert.Contains(t, page, `<dt>Hit rate</dt><dd>unknown<`)
	assert.NotContains(t, page, "Latency p99")
}

func TestCausesAndFaultsAreDrawnAtTheirTimes(t *testing.T) {
	_, c := newHistory(runOf(t, 10)).Reuse()
	assert.Equal(t, []view.Band{{Name: "slow", From: 5, To: 6}}, c.Bands)
	assert.Equal(t, []float64{0.5, 1.5, 2.5}, c.At[:3])
	require.Len(t, c.Series, 1)
	assert.Equal(t, "evicted", c.Series[0].Name)
	assert.InDelta(t, 0.1, c.Series[0].Values[1], 1e-9)
	assert.False(t, view.Known(c.Series[0].Values[2]), "the third second has no reading")
}

func TestALatencySpikeSurvivesThinning(t *testing.T) {
	run := runOf(t, 6000)
	run.Measured.History[3001].P99 = 1e6
	assert.Equal(t, 1000.0, slices.Max(newHistory(run).requestLatency().Series[0].Values))
}

func TestThePageWorksOfflineOnAPhone(t *testing.T) {
	path := filepath.Join(t.TempDir(), results.ReportFile)
	require.NoError(t, os.WriteFile(path, HTML(runOf(t, 40)), 0o600))
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
	tab := browsertest.Open(t)
	require.NoError(t, chromedp.Do(tab, chromedp.EmulateViewport(390, 800), chromedp.Navigate(address)))
	type seen struct {
		Title, Requests             string
		Charts                      []string
		Stray, Overflows, SmallText bool
	}
	assert.Equal(t, seen{
		Title: markup + " · " + markup, Requests: "12,345",
		Charts: []string{"Hit rate", "Why the rest was computed", "Would more space help?", "Fullness", "Throughput", "Request latency"},
	}, browsertest.Value[seen](t, tab, `({
		Title: document.querySelector("h1").textContent,
		Requests: document.querySelector("#the-requests-figure dd").textContent,
		Charts: [...document.querySelectorAll(".plot")].filter(p => p.querySelector("path") && p.clientHeight > 100).map(p => p.parentNode.querySelector("h2").textContent),
		Stray: !!document.querySelector("#stray, script"),
		Overflows: [...document.querySelectorAll("html, .card")].some(e => e.scrollWidth > e.clientWidth),
		SmallText: [...document.querySelectorAll(".plot text")].some(e => e.getBoundingClientRect().height < 11),
	})`))
	requested, complaints := tab.Seen()
	assert.Equal(t, []string{address}, requested)
	assert.Empty(t, complaints)
}
