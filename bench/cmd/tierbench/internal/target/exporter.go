package target

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
)

// Exporter serves a [Cache]'s /metrics. It starts before the cache, whose faults
// are timed from its opening, so that waiting for a scrape does not shift them.
type Exporter struct {
	// Address is the host and port that it listens on.
	Address string
	server  http.Server
	cache   atomic.Pointer[Cache]
}

// Export listens on address, and puts labels on every series.
func Export(address string, labels map[string]string) (*Exporter, error) {
	e := &Exporter{}
	registry := prometheus.NewRegistry()
	if err := registry.Register(prom.NewCollector(e, prom.Options{ConstLabels: labels})); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}))
	e.Address, e.server.Handler, e.server.ReadHeaderTimeout = listener.Addr().String(), routes, 10*time.Second
	go func() { _ = e.server.Serve(listener) }() // a failure shows as a failed scrape
	return e, nil
}

// Show serves the series of c from now on.
func (e *Exporter) Show(c Cache) { e.cache.Store(&c) }

// Stats implements metrics.Source.
func (e *Exporter) Stats() metrics.Snapshot {
	if c := e.cache.Load(); c != nil {
		return c.Tracker().Stats()
	}
	return metrics.Snapshot{}
}

// Close stops listening.
func (e *Exporter) Close() error { return e.server.Close() }
