package watch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	stock "github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tierstat/tierstat/metrics/page"
)

func (w *watcher) serve(ctx context.Context, listener net.Listener) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(stock.NewProcessCollector(stock.ProcessCollectorOpts{}), stock.NewGoCollector(), w)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}))
	mux.Handle("GET /{$}", page.NewHandler(ctx, sourceFunc(w.total), page.Options{
		Title: "tierstat watch", Text: http.HandlerFunc(w.serveText), Waiting: "Waiting for an engine to serve its first request.",
		Notices: w.pageNotices, Engines: w.pageEngines, Fleets: w.pageFleets,
	}))
	server := http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	defer server.Close()
	w.log.occasionally("serve", fmt.Sprintf("serving http://%s/metrics, and the page at http://%[1]s/", listener.Addr()))
	if err := server.Serve(listener); ctx.Err() == nil && !errors.Is(err, net.ErrClosed) {
		w.log.occasionally("served", fmt.Sprintf("stopped serving /metrics: %v", err))
	}
}

func (w *watcher) serveText(out http.ResponseWriter, _ *http.Request) {
	out.Header().Set("Content-Type", "text/plain; charset=utf-8")
	out.Header().Set("X-Content-Type-Options", "nosniff")
	w.printReport(out)
}
