package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/tierstat/tierstat/internal/series"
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
	began       atomic.Pointer[time.Time]          // what Report.Elapsed counts from
	abort       atomic.Pointer[context.CancelFunc] // ends the latest call to the sink

	// turn is a lock whose waiters can give up. A call to the sink keeps it for
	// as long as it hangs, because only its result says what is still owed.
	turn   chan struct{}
	deltas series.Differ
	closed bool
}

var errClosed = errors.New("tierstat reporter: it is closed")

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
	r := &Reporter{source: src, sink: sink, opts: opts, stopTicking: stop, turn: make(chan struct{}, 1)}
	r.ResetElapsed()
	go r.loop(ticking, time.NewTicker(opts.Interval))
	return r, nil
}

func (r *Reporter) loop(ticking context.Context, ticker *time.Ticker) {
	defer ticker.Stop()
	for {
		select {
		case <-ticking.Done():
			return
		case <-ticker.C:
		}
		ctx, cancel := context.WithTimeout(ticking, r.opts.Timeout)
		if err := r.Flush(ctx); err != nil && ticking.Err() == nil {
			r.complain(err)
		}
		cancel()
	}
}

func (r *Reporter) complain(err error) {
	defer func() { _ = recover() }() // The host could not catch a panic on this goroutine.
	r.opts.OnError(err)
}

// Flush returns nil once the sink has stored everything recorded before the
// call. Otherwise it returns the sink's error or ctx's, and the counts stay owed.
// It fails after a successful Close.
func (r *Reporter) Flush(ctx context.Context) error {
	if r == nil || r.sink == nil {
		return nil
	}
	ctx = orBackground(ctx)
	if err := r.takeTurn(ctx); err != nil {
		return err
	}
	sinkCtx, cancel := context.WithTimeout(context.Background(), r.opts.Timeout)
	r.abort.Store(&cancel)
	result := make(chan error, 1)
	go func() {
		defer cancel()
		r.report(sinkCtx, result)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return gaveUp(ctx)
	}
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
	err := r.Flush(ctx)
	if err == nil {
		// The host is about to close the sink's writer, so wait for other flushes too.
		if err = r.takeTurn(ctx); err == nil {
			r.closed = true
			<-r.turn
		}
	}
	if abort := r.abort.Load(); abort != nil && ctx.Err() != nil {
		(*abort)()
	}
	if errors.Is(err, errClosed) {
		return nil
	}
	return err
}

// ResetElapsed makes [Report.Elapsed] count from now, for instance after a
// warm-up. Flush first to keep earlier counts out of the next report.
func (r *Reporter) ResetElapsed() {
	if r != nil {
		now := time.Now()
		r.began.Store(&now)
	}
}

// takeTurn prefers a free turn to an ended ctx, so that a Close at shutdown still
// starts the last report.
func (r *Reporter) takeTurn(ctx context.Context) error {
	select {
	case r.turn <- struct{}{}:
	default:
		select {
		case r.turn <- struct{}{}:
		case <-ctx.Done():
			return gaveUp(ctx)
		}
	}
	if r.closed {
		<-r.turn
		return errClosed
	}
	return nil
}

// report stores what is owed, and gives up the turn however the host's code ends.
func (r *Reporter) report(ctx context.Context, result chan<- error) {
	err := errors.New("the source or the sink ended its goroutine")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the source or the sink panicked: %v", cause)
		}
		if err != nil {
			err = fmt.Errorf("tierstat reporter: %w", err)
		}
		<-r.turn
		result <- err
	}()
	began := *r.began.Load()
	total, now := r.source.Stats().set(), time.Now()
	if err = r.sink.Store(ctx, Report{now.Round(0), now.Sub(began), maps.Clone(r.opts.Metadata), Snapshot(r.deltas.Since(total))}); err == nil {
		r.deltas.Advance(total)
	}
}

func gaveUp(ctx context.Context) error {
	return fmt.Errorf("tierstat reporter: waiting for the sink: %w", ctx.Err())
}

func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}
