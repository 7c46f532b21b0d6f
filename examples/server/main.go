// Server runs the example cache under a built-in workload or a Mooncake trace,
// and serves its statistics. See docs/example-server.md.
//
//	go run ./examples/server
//	go run ./examples/server -trace conversation_trace.jsonl -speed 0
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/go-logr/stdr"
	"go.opentelemetry.io/otel"
	"golang.org/x/sync/errgroup"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/metrics"
)

func main() {
	o, err := parseOptions(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "server: %v (-h lists the flags)\n", err)
		os.Exit(2)
	}
	stdout, stderr := newOutput(os.Stdout), newOutput(os.Stderr)
	// The HTTP server and the OpenTelemetry SDK report to the standard logger too.
	log.SetOutput(stderr)
	log.SetFlags(0)
	log.SetPrefix("server: ")
	otel.SetLogger(stdr.New(log.Default()))

	err = run(o, log.New(stdout, "", 0))
	stdout.flush()
	if err != nil {
		log.Print(err)
	}
	stderr.flush()
	if err != nil {
		os.Exit(1)
	}
}

// run serves until a signal comes or something fails.
func run(o options, out *log.Logger) (err error) {
	var trace *traceFile
	if o.trace != "" {
		if trace, err = openTrace(o.trace, o.reading, out); err != nil {
			return fmt.Errorf("-trace: %w", err)
		}
		defer trace.close()
	}
	// Opening a named pipe can block, and only an uncaught signal interrupts that.
	var report metrics.Sink
	if o.report != "" {
		if report, err = metrics.NewFileSink(o.report); err != nil {
			return fmt.Errorf("-report: %w", err)
		}
	}
	ctx := untilSignal()
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	defer listener.Close()

	o.cache.Faults.Notify = func(fault kvcache.Fault) { out.Printf("disk fault: %s", fault) }
	o.cache.OnJobFailure = newFailureLog(log.Default()).add
	caches, err := openCluster(o.cache, o.engines, o.routing)
	if err != nil {
		return err
	}
	exports, err := startExports(ctx, o, caches, report)
	if err != nil {
		return errors.Join(err, caches.close())
	}
	e := newEngine(caches, o.concurrency, exports.tracer)
	out.Printf("listening on http://%s (GET /metrics, GET /stats, POST /requests)", listener.Addr())
	out.Printf("cache: %d chunks in RAM and %d on disk, of %d bytes each", o.cache.PrimaryChunks, o.cache.DiskChunks, o.cache.ChunkBytes)
	if o.engines > 1 {
		out.Printf("%d engines have such a cache each, with -routing %s", o.engines, o.routing)
	}

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return serveHTTP(ctx, listener, routes(ctx, e, o.reading, exports.scrape)) })
	tasks.Go(func() error { printTables(ctx, caches, o.interval, out); return nil })
	tasks.Go(func() error { caches.clearEvery(ctx, o.clearEvery); return nil })
	switch {
	case trace != nil:
		tasks.Go(func() error { return trace.replay(ctx, e, o.speed) })
	case o.generator != nil:
		tasks.Go(func() error { return e.play(ctx, o.generator, o.speed) })
	}
	err = tasks.Wait()

	// A healthy disk gets to finish its jobs. The cache closes before the
	// exports, so that their last figures include the jobs that it fails.
	grace, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	_ = caches.drain(grace)
	if err = errors.Join(err, caches.close(), exports.close()); err == nil {
		out.Print("stopped")
	}
	return err
}
