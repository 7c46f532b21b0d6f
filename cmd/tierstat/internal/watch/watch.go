// Package watch is `tierstat watch`. It follows engines by their /metrics and their KV
// events, gives each a kvevents.Observer, and prints, serves and records their figures.
package watch

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/zmq"
)

// hintAfter is how long an engine may stay silent before the user is told what to check.
const hintAfter = 3 * time.Second

// Run follows engines until ctx ends, or reads files to their end, and then prints the figures.
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	o, err := parseOptions(args, streams.Out)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	w := &watcher{
		log: newLog(), poll: o.poll, dialer: &net.Dialer{Timeout: zmq.Patience, Resolver: resolverAt(o.resolver)},
		stopping: func() bool { return ctx.Err() != nil },
	}
	defer w.running.Wait()
	defer stop()
	if len(o.files) > 0 {
		return w.runFiles(ctx, o, streams)
	}
	return w.runLive(ctx, o, streams)
}

// watcher is what all parts of one run share.
type watcher struct {
	roster *roster
	log    *log
	dialer *net.Dialer
	poll   time.Duration
	// stopping tells the end of the run from the end of one engine.
	stopping func() bool
	running  sync.WaitGroup

	sources  directory[source]
	targets  directory[target]
	services []*service

	// recorded is whether the figures come from files, and warnings say what those lacked.
	recorded bool
	warnings []string
}

func (w *watcher) runFiles(ctx context.Context, o options, streams cli.Streams) error {
	var p player
	defer p.close()
	if err := p.open(o.files); err != nil {
		return err
	}
	w.roster = newRoster(o.config(p.settings()), o.maxEngines)
	p.roster = w.roster
	if err := p.play(ctx); err != nil {
		return err
	}
	w.recorded, w.warnings = true, p.warnings
	w.printReport(streams.Out)
	if !o.serve {
		return nil
	}
	listener, err := w.listen(ctx, address{"tcp", o.listen})
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	w.running.Go(func() { w.serve(ctx, listener) })
	w.log.print(ctx, streams.Err)
	return nil
}

func (w *watcher) runLive(ctx context.Context, o options, streams cli.Streams) (err error) {
	w.roster = newRoster(o.config(recording.Settings{}), o.maxEngines)
	// All that can fail comes before anything is followed.
	var web net.Listener
	if o.listen != "" {
		if web, err = w.listen(ctx, address{"tcp", o.listen}); err != nil {
			return fmt.Errorf("-listen: %w", err)
		}
	}
	bound := make([]net.Listener, len(o.endpoints))
	for i, e := range o.endpoints {
		if !e.binds {
			continue
		}
		if bound[i], err = w.listen(ctx, e.address); err != nil {
			return fmt.Errorf("-bind: %w", err)
		}
	}
	if o.record != "" {
		report := func(err error) { w.log.occasionally("record", fmt.Sprintf("the recording has a gap: %v", err)) }
		if w.roster.recorder, err = recording.NewWriter(o.record, o.recordLimit, o.settings, report); err != nil {
			return fmt.Errorf("-record: %w", err)
		}
	}
	w.follow(ctx, o.inputs, bound)
	w.running.Go(func() { w.roster.tend(ctx) })
	if web != nil {
		w.running.Go(func() { w.serve(ctx, web) })
	}
	if o.every > 0 {
		w.running.Go(func() { w.printChanges(ctx, streams.Out, o.every) })
	}
	untilHint, cancel := context.WithTimeout(ctx, hintAfter)
	defer cancel()
	if w.log.print(untilHint, streams.Err); ctx.Err() == nil {
		w.printNotices(streams.Err)
	}
	w.log.print(ctx, streams.Err)

	w.running.Wait()
	if w.roster.recorder != nil {
		w.roster.recorder.Close()
	}
	w.log.print(ctx, streams.Err)
	w.printReport(streams.Out)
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

// follow starts on all inputs. bound has a listener for each endpoint that binds.
func (w *watcher) follow(ctx context.Context, in inputs, bound []net.Listener) {
	var tasks []func(context.Context)
	var paired *target
	for _, u := range in.urls {
		if u.discovers {
			s := &service{engineURL: u, watcher: w}
			w.services, tasks = append(w.services, s), append(tasks, s.follow)
			continue
		}
		t := w.newTarget(u)
		w.targets.add(t.String(), t)
		if tasks = append(tasks, t.follow); in.bindsForURL {
			paired = t
		}
	}
	for i, e := range in.endpoints {
		s := &source{endpoint: e, watcher: w}
		if e.binds {
			s.target, s.place = paired, bound[i].Addr().String() // with the port that was picked for 0
			s.note("bound", "waiting for engines to connect")
			tasks = append(tasks, func(ctx context.Context) { s.accept(ctx, bound[i]) })
		} else {
			tasks = append(tasks, s.connect)
		}
		w.sources.add(s.String(), s)
	}
	for _, task := range tasks {
		w.running.Go(func() { task(ctx) })
	}
}
