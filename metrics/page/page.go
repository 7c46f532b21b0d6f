// Package page serves one web page that shows a cache at a glance: its hit rate, any
// doubts, what to change, and charts over time. It is to a tracker what net/http/pprof
// is to the runtime:
//
//	mux.Handle("/cache", page.NewHandler(ctx, tracker, page.Options{}))
//
// The page only reads, works under any path, and fetches nothing from elsewhere. It has
// no login of its own, and it shows the names of classes and engines.
package page

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tierstat/tierstat/internal/view/html"
	"github.com/tierstat/tierstat/metrics"
)

// Options are all optional. The functions are called from several goroutines.
type Options struct {
	// Title heads the page. The default is "KV cache".
	Title string
	// Text answers the clients that do not ask for text/html, such as curl. Without it they get the page.
	Text http.Handler
	// Waiting replaces what the page says until the first request.
	Waiting string
	// Notices returns warnings for the top of the page, such as of an engine that cannot be reached.
	Notices func() []string
	// Engines returns the engines that the source adds up. Each gets a row, and a page of its own.
	Engines func() []Engine
	// Fleets returns the fleets that the source adds up, if there are several. Each gets a row and a page too.
	Fleets func() []Engine
}

// Engine is an engine of a fleet, or one of several fleets.
type Engine struct {
	// Name must be unique. An engine's history lasts while its name is listed.
	Name   string
	Source metrics.Source
	// Status says what is wrong, such as "not connected", or is empty.
	Status string
	// Fleet is the name of its entry in [Options.Fleets], if there are any.
	Fleet string
}

const (
	// maxQuery is far above what the page's own links need. Each link repeats the query.
	maxQuery = 2048
	// A page asks again after minRefresh, or after refreshFactor times what it took to make.
	minRefresh, refreshFactor = 2 * time.Second, 20
)

type handler struct {
	*recorder
	allowance *allowance
}

// NewHandler returns the page of a source. Until ctx ends it reads the source every five seconds,
// and keeps a history of at most 2 MiB, or 64 MiB with any number of engines. However
// many readers there are, making their pages takes about a tenth of one core at most.
func NewHandler(ctx context.Context, source metrics.Source, opts Options) http.Handler {
	h := handler{newRecorder(source, opts), newAllowance()}
	go h.run(ctx)
	return h
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Add("Vary", "Accept")
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "this page only reads", http.StatusMethodNotAllowed)
	case h.opts.Text != nil && !strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), "text/html"):
		h.opts.Text.ServeHTTP(w, r)
	case len(r.URL.RawQuery) > maxQuery:
		http.Error(w, "the address is too long", http.StatusRequestURITooLong)
	default:
		page := h.allowance.spend(r.Context(), r.URL.RawQuery, func() drawn { return h.draw(r.URL.Query()) })
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Content-Length", strconv.Itoa(len(page.html)))
		header.Set("Content-Security-Policy", html.Policy())
		header.Set("Referrer-Policy", "same-origin")
		w.WriteHeader(page.status)
		_, _ = w.Write(page.html) // It fails only if the client has gone.
	}
}

func (h handler) draw(query url.Values) drawn {
	began := time.Now()
	document, status := h.document(address(query))
	return drawn{html.Live(document, max(minRefresh, refreshFactor*min(time.Since(began), stall))), status}
}
