package race

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// tracedRaces gives each request one span with the same attributes. Only the
// tracker keeps exemplars.
func tracedRaces() (races []Race) {
	for _, keys := range []int{1, 20, 300} {
		requests, _ := shape{keys: keys}.requests()
		r := Race{Name: keysName(keys), Cores: 1, Units: 1, Contenders: []Contender{{Name: ourName, Setup: func() Worker { return tracedRequest(requests) }}}}
		for _, l := range peers {
			r.Contenders = append(r.Contenders, Contender{Name: l.name, Setup: func() Worker { return tracedPeerRequest(l, requests) }})
		}
		races = append(races, r)
	}
	return races
}

func tracedRequest(requests [][]scan) Worker {
	ctx, _ := sdktrace.NewTracerProvider().Tracer("host").Start(context.Background(), "serve")
	rec := newTrackerRecorder(newTracker(1, 0, 1), 1)
	return shared(func(n int) {
		rec.requests[0] = rec.tracker.NewRequest(ctx)
		rec.single(0, &requests[n%len(requests)][0])
		rec.end(0)
	})
}

func tracedPeerRequest(l library, requests [][]scan) Worker {
	tracer := sdktrace.NewTracerProvider().Tracer("host")
	ctx, _ := tracer.Start(context.Background(), "serve")
	rec, epoch := l.open(1)(1), time.Now()
	return shared(func(n int) {
		_, span := tracer.Start(ctx, "request")
		began := time.Since(epoch)
		rec.single(0, &requests[n%len(requests)][0])
		rec.end(0)
		span.SetAttributes(attribute.Float64("wait", seconds(time.Since(epoch)-began)), attribute.Int("queries", n), attribute.Int("hits", n), attribute.Int("retries", n))
		span.End()
	})
}
