package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"
	"unicode/utf8"
)

// ReporterOptions adjusts a [Reporter]. The zero ReporterOptions is ready.
type ReporterOptions struct {
	// Interval is the time between reports; zero means 10 s.
	Interval time.Duration
	// Timeout ends the context of each call to the sink; zero means 30 s.
	Timeout time.Duration
	// Metadata goes into every report: at most 64 KiB of UTF-8.
	Metadata map[string]string
	// OnError hears of each background report that failed or outlasted Timeout.
	// If it is nil, they are warnings in slog's default logger.
	OnError func(error)
}

func (o ReporterOptions) validate() error {
	size := 0
	for key, value := range o.Metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fmt.Errorf("ReporterOptions.Metadata[%.40q] is not UTF-8", key)
		}
		size += len(key) + len(value)
	}
	switch {
	case size > maxMetadataBytes:
		return fmt.Errorf("ReporterOptions.Metadata has %d bytes; the limit is %d KiB", size, maxMetadataBytes>>10)
	case o.Interval < 0:
		return fmt.Errorf("ReporterOptions.Interval is %v; it cannot be negative", o.Interval)
	case o.Timeout < 0:
		return fmt.Errorf("ReporterOptions.Timeout is %v; it cannot be negative", o.Timeout)
	}
	return nil
}

// Reporter sends deltas of a [Source] to a [Sink] in the background. What a sink
// fails to store is part of the next delta, so no count is lost or sent twice.
// It is safe for concurrent use, and a nil or zero Reporter does nothing.
type Reporter struct {
	source      Source
	sink        Sink
	opts        ReporterOptions
	stopTicking context.CancelFunc

	// stored is the source as of the last report that the sink took, so what is
	// owed needs no memory of its own. Only the running round uses it.
	stored Snapshot

	mu     sync.Mutex // never held while the source or the sink runs
	origin time.Time
	// One round runs at a time, however long it hangs: only its result says what
	// is still owed. All who ask meanwhile share the next one.
	running, next *round
	closed        bool
}

// round is one attempt to store what is owed.
type round struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// NewReporter starts reporting src to sink, until [Reporter.Close]. The first
// report holds everything that src has counted so far.
func NewReporter(src Source, sink Sink, opts ReporterOptions) (*Reporter, error) {
	if src == nil || sink == nil {
		return nil, errors.New("tierstat: a reporter needs a source and a sink")
	}
	if err := opts.validate(); err != nil {
		return nil, fmt.Errorf("tierstat: %w", err)
	}
	opts.Interval, opts.Timeout = cmp.Or(opts.Interval, 10*time.Second), cmp.Or(opts.Timeout, 30*time.Second)
	opts.Metadata = maps.Clone(opts.Metadata)
	if opts.OnError == nil {
		opts.OnError = func(err error) { slog.Warn("tierstat: a report is still owed", "error", err) }
	}
	ticking, stop := context.WithCancel(context.Background())
	r := &Reporter{source: src, sink: sink, opts: opts, stopTicking: stop, origin: time.Now()}
	go r.tick(ticking, time.NewTicker(opts.Interval))
	return r, nil
}

// Flush returns nil once the sink has stored everything recorded before the
// call. Otherwise it returns the sink's error or ctx's, and the counts stay owed.
// It fails after a successful Close.
func (r *Reporter) Flush(ctx context.Context) error {
	if r == nil || r.sink == nil {
		return nil
	}
	return r.request().wait(orBackground(ctx))
}

// Close stops the background reports and flushes. If ctx ends first, so does the
// sink's context. After an error, calling Close again retries what is owed; after
// success, it does nothing.
func (r *Reporter) Close(ctx context.Context) error {
	if r == nil || r.sink == nil {
		return nil
	}
	ctx = orBackground(ctx)
	r.stopTicking()
	err := r.request().wait(ctx)

	r.mu.Lock()
	r.closed = r.closed || err == nil
	closed, last := r.closed, cmp.Or(r.next, r.running)
	if ctx.Err() != nil && last != nil {
		r.running.cancel()
		last.cancel()
	}
	r.mu.Unlock()
	if !closed {
		return err
	}
	// Someone else's round may have slipped in, and the host is about to close the sink's writer.
	_ = last.wait(ctx)
	return nil
}

func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}

// ResetElapsed makes [Report.Elapsed] count from now, for instance after a
// warm-up. Flush first to keep earlier counts out of the next report.
func (r *Reporter) ResetElapsed() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.origin = time.Now()
}

func (r *Reporter) tick(ticking context.Context, ticker *time.Ticker) {
	defer ticker.Stop()
	for {
		select {
		case <-ticking.Done():
		case <-ticker.C:
		}
		if ticking.Err() != nil {
			return
		}
		ctx, cancel := context.WithTimeout(ticking, r.opts.Timeout)
		err := r.Flush(ctx)
		cancel()
		if err != nil && ticking.Err() == nil {
			r.complain(err)
		}
	}
}

func (r *Reporter) complain(err error) {
	defer func() { _ = recover() }() // the host could not catch it on this goroutine
	r.opts.OnError(err)
}

// request returns a round that reads the source after this call, or nil if r is closed.
func (r *Reporter) request() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	if r.next == nil {
		r.next = &round{done: make(chan struct{})}
	}
	next := r.next
	if next.ctx == nil || next.ctx.Err() != nil { // new, or given up by an earlier Close
		next.ctx, next.cancel = context.WithCancel(context.Background())
	}
	if r.running == nil {
		r.advance()
	}
	return next
}

// advance starts the next round, if one is wanted. The caller holds r.mu.
func (r *Reporter) advance() {
	if r.running, r.next = r.next, nil; r.running != nil {
		go r.run(r.running, r.origin)
	}
}

func (r *Reporter) run(this *round, origin time.Time) {
	this.err = errors.New("the source or the sink ended its goroutine")
	defer func() {
		if p := recover(); p != nil {
			this.err = fmt.Errorf("the source or the sink panicked: %v", p)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		this.cancel()
		close(this.done)
		r.advance()
	}()
	ctx, cancel := context.WithTimeout(this.ctx, r.opts.Timeout)
	defer cancel()
	total, now := r.source.Stats(), time.Now()
	this.err = r.sink.Store(ctx, Report{now.Round(0), now.Sub(origin), maps.Clone(r.opts.Metadata), total.Minus(r.stored)})
	if this.err == nil {
		r.stored = total
	}
}

func (rd *round) wait(ctx context.Context) error {
	if rd == nil {
		return errors.New("tierstat reporter: it is closed")
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("tierstat reporter: waiting for the sink: %w", ctx.Err())
	case <-rd.done:
	}
	if rd.err != nil {
		return fmt.Errorf("tierstat reporter: %w", rd.err)
	}
	return nil
}
