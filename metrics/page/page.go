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
	// A page asks again after minRefresh, or after restFactor times what it took to make.
	minRefresh, restFactor = 2 * time.Second, 20
)

type handler struct {
	*recorder
	// turn lets one page be made at a time, so that readers take at most one core from the host.
	turn chan struct{}
}

// NewHandler returns the page of a source. Until ctx ends it reads the source every five seconds,
// and keeps a history of at most 2 MiB, or 64 MiB with any number of engines.
func NewHandler(ctx context.Context, source metrics.Source, opts Options) http.Handler {
	h := handler{newRecorder(source, opts), make(chan struct{}, 1)}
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
		page, status := h.make(r)
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Content-Length", strconv.Itoa(len(page)))
		header.Set("Content-Security-Policy", html.Policy())
		header.Set("Referrer-Policy", "same-origin")
		w.WriteHeader(status)
		_, _ = w.Write(page) // It fails only if the client has gone.
	}
}

// make gives up its turn before the page is sent, so that a slow client holds up no other.
func (h handler) make(r *http.Request) (page []byte, status int) {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-r.Context().Done():
		return nil, http.StatusServiceUnavailable
	}
	began := time.Now()
	document, status := h.document(address(r.URL.Query()))
	return html.Live(document, max(minRefresh, restFactor*time.Since(began))), status
}
