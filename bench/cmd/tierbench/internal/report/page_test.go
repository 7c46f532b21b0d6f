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
)

const markup = `</title><b id="stray">é & "q"</b>`

// runOf has markup wherever text comes from outside, and a gap in every third second.
func runOf(seconds int) *results.Run {
	figures := harvest.Figures{
		Hits: new(3.0), Tiers: []harvest.Tier{{Label: "0:primary"}, {Label: markup}},
		CapacityCurve: []harvest.Capacity{{Chunks: 10, HitRate: 0.1}, {Chunks: 20, HitRate: 0.9}},
	}
	run := &results.Run{
		Name: markup, Tag: markup, Description: markup, Config: map[string]string{"tag": markup},
		Measured: load.Result{OpenLoop: true, Total: load.Stats{Requests: 12345, Failures: 1}, Failures: []load.Failure{{Cause: markup}}},
		Watched:  harvest.Window{Figures: figures},
		Server:   results.ServerSummary{Figures: figures},
		Status:   results.Status{Error: markup, Warnings: []string{markup}},
	}
	for i := range seconds {
		measured, watched := load.Second{Length: time.Second}, harvest.Second{}
		if i%3 != 2 {
			measured.Stats = load.Stats{Requests: 5, Rate: 5, P50: 0.02, P95: 1, P99: float64(i + 1)}
			watched = harvest.Second{Known: true, Requested: 10, Hits: map[string]uint64{"0:primary": 3, markup: 6}}
		}
		run.Measured.History, run.Watched.History = append(run.Measured.History, measured), append(run.Watched.History, watched)
	}
	return run
}

func TestRunsOfAnyLengthDrawInBoundedSpace(t *testing.T) {
	for _, seconds := range []int{0, 1, 2, 11, 300, 301, 86_400} {
		page, err := HTML(runOf(seconds))
		require.NoError(t, err, seconds)
		assert.Less(t, len(page), 500_000, seconds)
		assert.NotRegexp(t, `NaN|Inf|>-\d+%|ZgotmplZ`, string(page), seconds)
	}
}

func TestARunWithoutFiguresSaysSo(t *testing.T) {
	page, err := HTML(&results.Run{Measured: load.Result{History: make([]load.Second, 1)}})
	require.NoError(t, err)
	assert.Equal(t, 5, strings.Count(string(page), "No figures"))
}

func TestALatencySpikeSurvivesThinning(t *testing.T) {
	run := runOf(6000)
	run.Measured.History[3001].P99 = 1e6
	assert.Contains(t, newTimeline(run).latency().Lines[0].values, 1e6)
}

func TestThePageWorksOfflineInChromium(t *testing.T) {
	browser := testenv.Program(t, "chromium", "chromium", "chromium-browser", "google-chrome")
	page, err := HTML(runOf(40))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), results.ReportFile)
	require.NoError(t, os.WriteFile(path, page, 0o600))
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()

	// The defaults turn off background networking, and the sandbox for root alone.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(500, 800),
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
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(address)))
	type seen struct {
		Name, Tag, Requests string
		Charts              []string
		Stray, Overflows    bool
	}
	got, err := chromedp.Run(ctx, chromedp.Evaluate[seen](`({
		Name: document.getElementById("name").textContent,
		Tag: document.getElementById("tag").textContent,
		Requests: document.getElementById("requests").textContent,
		Charts: [...document.querySelectorAll("figure")]
			.filter(f => f.querySelector("svg circle") && f.querySelector("svg").getBoundingClientRect().height > 100)
			.map(f => f.querySelector("h2").textContent),
		Stray: !!document.getElementById("stray"),
		Overflows: document.documentElement.scrollWidth > innerWidth,
	})`))
	require.NoError(t, err)
	assert.Equal(t, seen{
		Name: markup, Tag: markup, Requests: "12,345",
		Charts: []string{"Throughput", "Latency", "Hits by tier", "Capacity curve", "Jobs in flight", "Drops and failures"},
	}, got)
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, []string{address}, requested)
}
