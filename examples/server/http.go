package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/internal/trace"
	"github.com/tierstat/tierstat/metrics/page"
)

const (
	headerTimeout  = 5 * time.Second
	readTimeout    = 30 * time.Second
	requestTimeout = time.Minute // for a turn and the cache together
)

// routes keeps the page's history until ctx ends.
func routes(ctx context.Context, e *engine, reading trace.Options, scrape http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", scrape)
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, e.caches.Stats())
	})
	mux.HandleFunc("GET /tally", func(w http.ResponseWriter, r *http.Request) {
		i, err := strconv.Atoi(cmp.Or(r.FormValue("engine"), "0"))
		if err != nil || i < 0 || i >= len(e.caches.caches) {
			http.Error(w, "there is no such engine", http.StatusNotFound)
			return
		}
		writeJSON(w, e.caches.caches[i].Tally())
	})
	table := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = w.Write([]byte(e.caches.Stats().String()))
	})
	mux.Handle("GET /{$}", page.NewHandler(ctx, e.caches, page.Options{
		Title: "Example server", Text: table, Engines: e.caches.engines, Waiting: "Waiting for the first request: POST one to /requests, or point tierbench at this server with -target.",
	}))
	mux.HandleFunc("POST /requests", func(w http.ResponseWriter, r *http.Request) {
		e.postRequest(w, r, reading)
	})
	mux.HandleFunc("POST /clear", func(w http.ResponseWriter, _ *http.Request) {
		e.caches.clear()
		w.WriteHeader(http.StatusNoContent)
	})
	// A web page that the operator visits must not be able to post here.
	return http.NewCrossOriginProtection().Handler(mux)
}

// answer is the body of a served request's response.
type answer struct {
	kvcache.Outcome
	Warnings []string `json:"warnings,omitempty"`
}

func (e *engine) postRequest(w http.ResponseWriter, r *http.Request, reading trace.Options) {
	if r.ContentLength > trace.MaxRequestBytes {
		http.Error(w, trace.ErrTooLong.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	request, warnings, err := reading.ReadRequest(r.Body)
	if err != nil {
		status := http.StatusBadRequest
		if errors.Is(err, trace.ErrTooLarge) {
			status = http.StatusRequestEntityTooLarge
		}
		http.Error(w, err.Error(), status)
		return
	}

	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(r.Header))
	switch outcome, err := e.serve(ctx, request); {
	case err == nil:
		writeJSON(w, answer{outcome, warnings})
	case ctx.Err() != nil:
		http.Error(w, "the server is stopping, or too busy: "+err.Error(), http.StatusServiceUnavailable)
	default:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}

// serveHTTP serves until ctx ends, which also cancels the requests in progress.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      2*readTimeout + requestTimeout,
		IdleTimeout:       2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close() // a client is stalling
	}
	return nil
}
