package report

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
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
	request.Served(tiering.Reuse{Tokens: 10, Tiers: []int{9}, Computed: keys})
	request.Finish()
	return tracker.Stats()
}

// runOf has markup wherever text comes from outside, a gap in every third second,
// and a fault in every tenth.
func runOf(t *testing.T, seconds int) *results.Run {
	reuse := harvest.Reuse{PromptTokens: new(10.0), CachedTokens: new(9.0), HitRate: new(0.9), ByTier: []harvest.TierReuse{{Label: "0:primary"}, {Label: markup}}}
	figures := harvest.Figures{
		Reuse: reuse, Classes: []harvest.Class{{Name: markup, Reuse: reuse}, {Name: strings.Repeat("W", 200), Reuse: reuse}}, Advice: markup,
		Hits: new(3.0), Tiers: []harvest.Tier{{Label: "0:primary"}, {Label: markup}}, Contents: []harvest.Contents{{Label: "0:primary"}},
		CapacityCurve: []harvest.Capacity{{Chunks: 10, HitRate: 0.1}, {Chunks: 20, HitRate: 0.8, LowerBound: true}}, PrimaryChunks: 10,
	}
	run := &results.Run{
		Name: markup, Tag: markup, Description: markup, Config: map[string]string{"tag": markup},
		Measured: load.Result{
			OpenLoop: true, Total: load.Stats{Requests: 12345, Failures: 1},
			Operations: []load.Operation{{Name: "request_from_primary"}}, Failures: []load.Failure{{Cause: markup}},
		},
		Watched: harvest.Window{Figures: figures},
		Server:  results.ServerSummary{Figures: figures},
		Status:  results.Status{Error: markup, Warnings: []string{markup}},
	}
	second := secondOf(t)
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
	for _, seconds := range []int{0, 1, 2, 11, 300, 301, 86_400} {
		page, err := HTML(runOf(t, seconds))
		require.NoError(t, err, seconds)
		assert.Less(t, len(page), 500_000, seconds)
		assert.NotRegexp(t, `NaN|Inf|>-\d+%|ZgotmplZ`, string(page), seconds)
	}
}

func TestARunWithoutFiguresSaysSo(t *testing.T) {
	page, err := HTML(&results.Run{Measured: load.Result{History: make([]load.Second, 1)}})
	require.NoError(t, err)
	assert.Equal(t, 7, strings.Count(string(page), "No figures"), "all charts but throughput")
	assert.Contains(t, string(page), `id="hit-rate">unknown<`)
	assert.NotContains(t, string(page), "Latency p99")
}

func TestTheCurveMarksTodayTheAchievedRateAndLowerBounds(t *testing.T) {
	run := runOf(t, 1)
	// The axes run from 10/1.2 to 20×1.2 chunks on a log scale, and from 100% down to 0.
	assert.Equal(t, []line{
		{"estimate", violet, "M17.24 90h0", ""},
		{"at least: not filled yet", violet, "M17.24 90h0L82.76 20", "dashed"},
		{"today: 10", dark, "M17.24 100h0L17.24 0", "dashed"},
		{"achieved, all tiers: 90.0%", teal, "M0 10h0L100 10", ""},
	}, curve(run.Server.Figures).Lines)
	assert.Equal(t, [][]string{{"10 (today)", "10.0%"}, {"20", "≥ 80.0%"}}, curveTable(run.Server.Figures).Rows)
}

func TestCausesAndFaultsAreDrawnAtTheirTimes(t *testing.T) {
	c := newTimeline(runOf(t, 10)).causes()
	assert.Equal(t, []band{{"slow", 50, 10}}, c.Bands)
	require.Len(t, c.Lines, 1)
	assert.Equal(t, "evicted", c.Lines[0].Name)
	assert.Regexp(t, `^M0 100H10V0H0zM10 100H20V0H10zM30 `, c.Lines[0].Path, "the third second has no reading")
}

func TestALatencySpikeSurvivesThinning(t *testing.T) {
	run := runOf(t, 6000)
	run.Measured.History[3001].P99 = 1e6
	assert.Equal(t, 1e7, newTimeline(run).latency().Y.from)
}

func TestThePageWorksOfflineOnAPhone(t *testing.T) {
	browser := testenv.Program(t, "chromium", "chromium", "chromium-browser", "google-chrome")
	page, err := HTML(runOf(t, 40))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), results.ReportFile)
	require.NoError(t, os.WriteFile(path, page, 0o600))
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()

	// The defaults turn off background networking, and the sandbox for root alone.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()

	var mu sync.Mutex
	var requested []string
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(sent.Request.URL, "data:") {
			mu.Lock()
			defer mu.Unlock()
			requested = append(requested, sent.Request.URL)
		}
	}))
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(390, 800), chromedp.Navigate(address)))
	type seen struct {
		Name, Tag, Requests         string
		Charts                      []string
		Stray, Overflows, SmallText bool
	}
	got, err := chromedp.Run(ctx, chromedp.Evaluate[seen](`({
		Name: document.getElementById("name").textContent,
		Tag: document.getElementById("tag").textContent,
		Requests: document.getElementById("requests").textContent,
		Charts: [...document.querySelectorAll("figure")]
			.filter(f => f.querySelector("svg path")?.getBoundingClientRect().width >= 0 && f.querySelector("svg").getBoundingClientRect().height > 100)
			.map(f => f.querySelector("h2").firstChild.textContent.trim()),
		Stray: !!document.getElementById("stray"),
		Overflows: [...document.querySelectorAll("html, .card")].some(e => e.scrollWidth > e.clientWidth),
		SmallText: [...document.querySelectorAll("svg text")].some(e => e.getBoundingClientRect().height < 11),
	})`))
	require.NoError(t, err)
	assert.Equal(t, seen{
		Name: markup, Tag: markup, Requests: "12,345",
		Charts: []string{"Hit rate", "Why chunks were computed", "Fullness", "Capacity curve", "Throughput", "Latency", "Jobs in flight", "Drops and failures"},
	}, got)
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, []string{address}, requested)
}
