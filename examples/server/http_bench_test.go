package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

// BenchmarkHTTP times round trips over loopback, one at a time. "bare" is a
// handler that discards the same request and writes the same answer; "decode"
// also parses the request with encoding/json.
func BenchmarkHTTP(b *testing.B) {
	// Every id fits in RAM, so that a repeat times no disk.
	o, err := parseOptions([]string{"-primary-chunks", "100000", "-dir", b.TempDir()}, io.Discard)
	require.NoError(b, err)
	caches, err := openCluster(o.cache, 1, roundRobin)
	require.NoError(b, err)
	defer caches.close()
	exports, err := startExports(b.Context(), o, caches, nil)
	require.NoError(b, err)
	defer exports.close()
	listening := httptest.NewServer(routes(b.Context(), newEngine(caches, o.concurrency, exports.tracer), o.reading, exports.scrape))
	defer listening.Close()
	server := servertest.Server{URL: listening.URL}

	for _, count := range []int{1, 100_000} {
		ids := make([]uint64, count)
		for i := range ids {
			ids[i] = uint64(i)
		}
		body, err := json.Marshal(map[string][]uint64{"hash_ids": ids})
		require.NoError(b, err)
		answer := server.Post(b, ids...)
		require.NoError(b, caches.caches[0].Drain(b.Context()))
		name := fmt.Sprintf("post/%d/", count)
		b.Run(name+"server", roundTrips(http.MethodPost, server.URL+"/requests", body))
		b.Run(name+"bare", roundTrips(http.MethodPost, answering(b, answer, discard), body))
		b.Run(name+"decode", roundTrips(http.MethodPost, answering(b, answer, decode), body))
	}
	b.Run("metrics/server", roundTrips(http.MethodGet, server.URL+"/metrics", nil))
	b.Run("metrics/bare", roundTrips(http.MethodGet, answering(b, server.Get(b, "/metrics"), discard), nil))
}

func discard(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}

func decode(body io.Reader) error {
	var request map[string][]uint64
	return json.NewDecoder(body).Decode(&request)
}

func answering(b *testing.B, answer []byte, read func(io.Reader) error) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if read(r.Body) != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = w.Write(answer)
	}))
	b.Cleanup(server.Close)
	return server.URL
}

func roundTrips(method, url string, body []byte) func(*testing.B) {
	return func(b *testing.B) {
		for b.Loop() {
			request, err := http.NewRequestWithContext(b.Context(), method, url, bytes.NewReader(body))
			require.NoError(b, err)
			response, err := http.DefaultClient.Do(request)
			require.NoError(b, err)
			require.NoError(b, discard(response.Body))
			require.NoError(b, response.Body.Close())
			require.Equal(b, http.StatusOK, response.StatusCode)
		}
	}
}
