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
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tierstat/tierstat/examples/kvcache"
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
	signal.Ignore(syscall.SIGPIPE) // dying of a closed pipe would leave the cache's files behind
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx, o, log.New(os.Stdout, "", 0)); err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends or something fails.
func run(ctx context.Context, o options, out *log.Logger) (err error) {
	var trace *traceFile
	if o.trace != "" {
		if trace, err = openTrace(o.trace, out); err != nil {
			return fmt.Errorf("-trace: %w", err)
		}
		defer trace.close()
	}
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	defer listener.Close()

	o.cache.Faults.Notify = func(fault kvcache.Fault) { out.Printf("disk fault: %s", fault) }
	cache, err := kvcache.Open(o.cache)
	if err != nil {
		return err
	}
	exports, err := startExports(ctx, o, cache.Tracker())
	if err != nil {
		return errors.Join(err, cache.Close())
	}
	e := newEngine(cache, o.concurrency, exports.tracer)
	out.Printf("listening on http://%s (GET /metrics, GET /stats, POST /requests)", listener.Addr())

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return serveHTTP(ctx, listener, routes(e, exports.scrape)) })
	tasks.Go(func() error { printTables(ctx, cache, o.interval, out); return nil })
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
	_ = cache.Drain(grace)
	if err = errors.Join(err, cache.Close(), exports.close()); err == nil {
		out.Print("stopped")
	}
	return err
}

// printTables keeps quiet while no request comes.
func printTables(ctx context.Context, cache *kvcache.Cache, interval time.Duration, out *log.Logger) {
	start, ticks := time.Now(), time.Tick(interval)
	var printed uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if requests := cache.Tally().Requests; requests != printed {
			printed = requests
			out.Printf("\n%d requests in %v\n%s", requests, time.Since(start).Round(time.Second), cache.Tracker().Stats())
		}
	}
}
