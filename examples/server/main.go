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
	if err := run(o, log.New(os.Stdout, "", 0)); err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}

// untilSignal catches the signals whose default would leave the cache's files
// behind. A second one ends the process at once.
func untilSignal() context.Context {
	signal.Ignore(syscall.SIGPIPE)
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx
}

// run serves until a signal comes or something fails.
func run(o options, out *log.Logger) (err error) {
	var trace *traceFile
	if o.trace != "" {
		if trace, err = openTrace(o.trace, out); err != nil {
			return fmt.Errorf("-trace: %w", err)
		}
		defer trace.close()
	}
	ctx := untilSignal() // not sooner: nothing else interrupts the opening of a named pipe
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
	out.Printf("cache: %d chunks in RAM and %d on disk, of %d bytes each", o.cache.PrimaryChunks, o.cache.DiskChunks, o.cache.ChunkBytes)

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
