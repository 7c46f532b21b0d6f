// Package integration tests the library against real programs and exporters,
// which are too heavy for the root module. It has only tests.
package integration

import (
	"log"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// frontEndVariable holds the URL to which the test binary, run as an engine, ships its takes.
const frontEndVariable = "TIERSTAT_TEST_FRONT_END"

func TestMain(m *testing.M) {
	url := os.Getenv(frontEndVariable)
	if url == "" {
		m.Run()
	} else if err := runEngine(url); err != nil {
		log.Fatal(err)
	}
}

// serveMetrics returns the host:port at which it serves the collectors.
func serveMetrics(t *testing.T, collectors ...prometheus.Collector) string {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors...)
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
