package metrics

import "context"

// Sink stores reports. A [Reporter] makes one call at a time.
type Sink interface {
	// Store returns nil if, and only if, it stored the report. After an error or
	// a panic, the same counts come again as part of a later report.
	Store(context.Context, Report) error
}

// SinkFunc makes a function a [Sink].
type SinkFunc func(context.Context, Report) error

// Store calls f.
func (f SinkFunc) Store(ctx context.Context, report Report) error { return f(ctx, report) }

// Store adds the report's delta, which makes an Accumulator a [Sink].
func (a *Accumulator) Store(_ context.Context, report Report) error {
	a.Add(report.Delta)
	return nil
}
