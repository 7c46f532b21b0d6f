package tiering

import (
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
)

func (l *lane) endSpan(span *childSpan, done finishedJob, err error) {
	span.SetAttributes(
		attribute.String("tierstat.tier", l.tracker.labels[l.tier]),
		attribute.Int64("tierstat.chunks", done.chunks),
		attribute.Int64("tierstat.bytes", done.moved),
		attribute.Float64("tierstat.queue_seconds", max(0, done.took-done.transferTime).Seconds()),
		attribute.Float64("tierstat.transfer_seconds", done.transferTime.Seconds()))
	if err != nil {
		// The convention asks for few distinct values, so this is the error's Go
		// type and not its text.
		span.SetAttributes(attribute.String("error.type", fmt.Sprintf("%T", err)))
		// Sprint survives an Error method that panics. OTLP drops a whole
		// batch of spans for one invalid string, such as a file name.
		span.SetStatus(codes.Error, strings.ToValidUTF8(fmt.Sprint(err), "\uFFFD"))
	}
	span.End()
}
