// Package watch is `tierstat watch`. It follows engines' KV events over ZeroMQ,
// gives each engine a kvevents.Observer, and prints and serves their figures.
package watch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	stock "github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

// Run watches until ctx ends, and then prints every engine's table.
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	o, err := parseOptions(args, streams.Out)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(stock.NewProcessCollector(stock.ProcessCollectorOpts{}), stock.NewGoCollector())
	w := watcher{
		fleet:    &fleet{config: o.observer, maxEngines: o.maxEngines, registry: registry, engines: map[identity]*engine{}},
		registry: registry,
		log:      newLog(),
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := w.start(ctx, o); err != nil {
		stop()
		w.running.Wait()
		return err
	}
	w.running.Go(func() { w.fleet.forgetDeparted(ctx) })
	if o.every > 0 {
		w.running.Go(func() { w.fleet.printChanges(ctx, streams.Out, o.every) })
	}
	untilHint, cancel := context.WithTimeout(ctx, hintAfter)
	defer cancel()
	w.log.print(untilHint, streams.Err)
	printHint(streams.Err, w.sources)
	w.log.print(ctx, streams.Err)

	w.running.Wait()
	printTables(streams.Out, w.fleet.all())
	return nil
}

type watcher struct {
	fleet    *fleet
	sources  []*source
	registry *prometheus.Registry
	log      *log
	running  sync.WaitGroup
}

func (w *watcher) start(ctx context.Context, o options) error {
	var listener net.Listener
	if o.listen != "" {
		var err error
		if listener, err = w.listen(ctx, address{"tcp", o.listen}); err != nil {
			return fmt.Errorf("-listen: %w", err)
		}
	}
	for _, e := range o.endpoints {
		if err := w.follow(ctx, &source{endpoint: e, fleet: w.fleet, log: w.log}); err != nil {
			return err
		}
	}
	if listener != nil {
		w.running.Go(func() { w.serve(ctx, listener) })
	}
	return nil
}

// listen returns a listener that closes when ctx ends.
func (w *watcher) listen(ctx context.Context, at address) (net.Listener, error) {
	at.removeIfAbandoned()
	listener, err := net.Listen(at.network, at.place)
	if err == nil {
		w.running.Go(func() {
			<-ctx.Done()
			listener.Close()
		})
	}
	return listener, err
}

func (w *watcher) follow(ctx context.Context, s *source) error {
	if s.binds {
		listener, err := w.listen(ctx, s.address)
		if err != nil {
			return fmt.Errorf("-bind: %w", err)
		}
		s.place = listener.Addr().String() // with the port that was picked for 0
		s.note("bound", "waiting for engines to connect")
		w.running.Go(func() { s.accept(ctx, listener) })
	} else {
		w.running.Go(func() { s.connect(ctx) })
	}
	w.sources = append(w.sources, s)
	return w.registry.Register(newSourceCollector(s))
}

func (w *watcher) serve(ctx context.Context, listener net.Listener) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(w.registry, promhttp.HandlerOpts{EnableOpenMetrics: true}))
	mux.HandleFunc("GET /{$}", func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "text/plain; charset=utf-8")
		out.Header().Set("X-Content-Type-Options", "nosniff")
		printTables(out, w.fleet.all())
		printHint(out, w.sources)
	})
	server := http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	defer server.Close()
	w.log.occasionally("serve", fmt.Sprintf("serving http://%s/metrics", listener.Addr()))
	if err := server.Serve(listener); ctx.Err() == nil && !errors.Is(err, net.ErrClosed) {
		w.log.occasionally("served", fmt.Sprintf("stopped serving /metrics: %v", err))
	}
}
