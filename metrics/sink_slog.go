package metrics

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
)

// NewSlogSink returns a sink that logs each report as one record, with the series
// that are not zero. A nil logger is slog's default one. A report below the
// logger's level is dropped, and one that its handler fails on stays owed.
//
// Its keys are such as delta.chunk_hits_total.0:primary. A histogram is its count, and
// its sum, p50 and p99 in seconds.
func NewSlogSink(logger *slog.Logger, level slog.Level) Sink {
	return SinkFunc(func(ctx context.Context, report Report) error {
		// Logger's own methods would hide the handler's error.
		handler := cmp.Or(logger, slog.Default()).Handler()
		if !handler.Enabled(ctx, level) {
			return nil
		}
		var metadata, delta []slog.Attr
		for _, key := range slices.Sorted(maps.Keys(report.Metadata)) {
			metadata = append(metadata, slog.String(key, report.Metadata[key]))
		}
		for s := range report.Delta.All() {
			if s.Value != 0 || s.Histogram.Count() > 0 {
				delta = append(delta, slog.Attr{Key: logKey(s.ID), Value: logValue(s)})
			}
		}
		record := slog.NewRecord(report.Time, level, "tierstat report", 0)
		record.AddAttrs(slog.Duration("elapsed", report.Elapsed), slog.GroupAttrs("metadata", metadata...), slog.GroupAttrs("delta", delta...))
		return handler.Handle(ctx, record)
	})
}

var shortName = strings.NewReplacer(vllmPrefix, "", devicePrefix, "device_", ownPrefix, "")

func logKey(id ID) string {
	parts := []string{shortName.Replace(id.Metric.String())}
	for _, value := range id.Labels() {
		parts = append(parts, value)
	}
	return strings.Join(parts, ".")
}

func logValue(s Series) slog.Value {
	switch h := s.Histogram; {
	case h.Count() > 0:
		return slog.GroupValue(slog.Uint64("count", h.Count()), slog.Float64("sum", h.Sum()),
			slog.Float64("p50", h.Quantile(0.5).Seconds()), slog.Float64("p99", h.Quantile(0.99).Seconds()))
	case s.Metric.row().Kind == KindCounter && !s.Metric.countsTime() && s.Value < 0x1p64:
		return slog.Uint64Value(uint64(s.Value)) // A float would be logged as 1.048576e+06.
	}
	return slog.Float64Value(s.Value)
}
