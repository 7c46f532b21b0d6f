package bench

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/bench/internal/browsertest"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics/page"
	"github.com/tierstat/tierstat/tiering"
)

const markup = `</title><b id="stray">é & "q"</b>`

func serveRequest(tracker *tiering.MetricsTracker, cached int) {
	request := tracker.NewRequest(context.Background())
	request.Touch([]lookup.Key{1, 2})
	request.Served(tiering.Reuse{Tokens: 100, Tiers: []int{cached}, Class: markup})
	request.Finish()
}

// proxied serves a handler behind a proxy, under a path that the handler never sees. The proxy
// answers 502 while down is true.
func proxied(t *testing.T, h http.Handler, down *atomic.Bool) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	to, err := url.Parse(server.URL)
	require.NoError(t, err)
	proxy := httptest.NewServer(http.StripPrefix("/team/cache", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "bad gateway", http.StatusBadGateway)
			return
		}
		httputil.NewSingleHostReverseProxy(to).ServeHTTP(w, r)
	})))
	t.Cleanup(proxy.Close)
	return proxy.URL + "/team/cache"
}

func await(t *testing.T, tab *browsertest.Tab, condition string) {
	t.Helper()
	require.Eventually(t, func() bool {
		holds, _ := chromedp.Run(tab, chromedp.Evaluate[bool]("!!("+condition+")")) // It fails while the tab navigates.
		return holds
	}, time.Minute, 20*time.Millisecond, condition)
}

const hitRateText = `document.querySelector(".hero dd").textContent`

func TestThePageUpdatesInPlaceBehindAProxy(t *testing.T) {
	t.Parallel()
	tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 4})
	require.NoError(t, err)
	serveRequest(tracker, 80)
	engines := []page.Engine{{Name: markup, Source: tracker}}
	for i := range 40 {
		engines = append(engines, page.Engine{Name: fmt.Sprint("pod-", i), Source: tracker})
	}
	var down, warn atomic.Bool
	address := proxied(t, page.NewHandler(t.Context(), tracker, page.Options{
		Title: markup, Engines: func() []page.Engine { return engines },
		Notices: func() []string { return map[bool][]string{true: {"A notice above the reader's place."}}[warn.Load()] },
	}), &down)
	tab := browsertest.Open(t)
	require.NoError(t, chromedp.Do(tab, chromedp.EmulateViewport(390, 700), chromedp.Navigate(address)))
	assert.Equal(t, "80.0%", browsertest.Value[string](t, tab, hitRateText))
	assert.False(t, browsertest.Value[bool](t, tab, `!!document.getElementById("stray") || document.documentElement.scrollWidth > innerWidth`))

	browsertest.Value[bool](t, tab, `window.setTimeout = (wait => work => wait(work, 100))(setTimeout), true`) // The updates need not take seconds here.

	// The reader is typing far down the page when the figures change and a notice appears.
	const place = `[document.activeElement.name, document.activeElement.value, Math.round(document.activeElement.getBoundingClientRect().top)].join()`
	browsertest.Value[bool](t, tab, `document.querySelector("[type=search]").focus(), document.activeElement.scrollIntoView(), true`)
	require.NoError(t, chromedp.Do(tab, chromedp.KeyEvent("stray")))
	before := browsertest.Value[string](t, tab, place)
	warn.Store(true)
	serveRequest(tracker, 20)
	await(t, tab, hitRateText+` == "50.0%" && document.querySelector(".sentence.warning")`)
	assert.Equal(t, before, browsertest.Value[string](t, tab, place))

	down.Store(true)
	await(t, tab, `document.getElementById("gone").innerText.includes("not answering")`)
	assert.Equal(t, "50.0%", browsertest.Value[string](t, tab, hitRateText))
	down.Store(false)
	await(t, tab, `document.getElementById("gone").innerText == ""`)

	require.NoError(t, chromedp.Do(tab, chromedp.KeyEvent(kb.Enter)))
	await(t, tab, `document.querySelectorAll("#the-engines tbody tr").length == 1`)
	browsertest.Value[bool](t, tab, `document.querySelector("#the-engines tbody a").click(), true`)
	await(t, tab, `document.querySelector("#the-back")`)
	assert.Equal(t, markup, browsertest.Value[string](t, tab, `document.querySelector("h1").textContent`))

	requested, complaints := tab.Seen()
	for _, asked := range requested {
		assert.Regexp(t, `^`+address+`($|\?)`, asked)
	}
	assert.Empty(t, complaints)
}

func TestThePageNeedsNoScriptAndNoMouse(t *testing.T) {
	t.Parallel()
	// A minute passes in virtual time, in which the hit rate rises by a point at each step.
	answer := httptest.NewRecorder()
	synctest.Test(t, func(t *testing.T) {
		tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 4})
		require.NoError(t, err)
		h := page.NewHandler(t.Context(), tracker, page.Options{})
		time.Sleep(time.Second)
		for cached := 50; cached < 62; cached++ {
			serveRequest(tracker, cached)
			time.Sleep(5 * time.Second)
		}
		h.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
	})
	address := proxied(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", answer.Header().Get("Content-Security-Policy"))
		_, _ = w.Write(answer.Body.Bytes())
	}), new(atomic.Bool))
	tab := browsertest.Open(t)
	_, err := chromedp.Call(tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(t, err)
	require.NoError(t, chromedp.Do(tab, chromedp.EmulateViewport(1280, 800), chromedp.Navigate(address)))
	assert.True(t, browsertest.Value[bool](t, tab, `document.getElementById("pause").hidden`), "the script did not run")

	const shown = `[...document.querySelectorAll(".readings span")].filter(s => s.clientWidth > 50).map(s => s.querySelector("b").textContent.trim()).join()`
	assert.Empty(t, browsertest.Value[string](t, tab, shown))
	// Four windows come before the first chart.
	require.NoError(t, chromedp.Do(tab, chromedp.KeyEvent("\t\t\t\t\t"+kb.ArrowRight+kb.ArrowRight)))
	assert.Equal(t, "52.0%", browsertest.Value[string](t, tab, shown))
	require.NoError(t, chromedp.Do(tab, chromedp.KeyEvent("\t")))
	assert.Equal(t, "50.0%", browsertest.Value[string](t, tab, shown), "the first point of the next chart")
	_, complaints := tab.Seen()
	assert.Empty(t, complaints)
}
