package main

import (
	"context"
	"errors"
	"io"
	"time"

	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
)

// engine runs requests against the caches, from the workload and from HTTP
// alike, no more than -concurrency at once.
type engine struct {
	caches *cluster
	turns  *semaphore.Weighted
	tracer trace.Tracer
}

func newEngine(caches *cluster, concurrency int, tracer trace.Tracer) *engine {
	return &engine{caches: caches, turns: semaphore.NewWeighted(int64(concurrency)), tracer: tracer}
}

// serve waits for a turn, then runs one request.
func (e *engine) serve(ctx context.Context, request workload.Request) (kvcache.Outcome, error) {
	if err := e.turns.Acquire(ctx, 1); err != nil {
		return kvcache.Outcome{}, err
	}
	return e.useTurn(ctx, "POST /requests", trace.SpanKindServer, request)
}

// useTurn runs one request in a span, under which the tracker puts its own.
func (e *engine) useTurn(ctx context.Context, name string, kind trace.SpanKind, request workload.Request) (kvcache.Outcome, error) {
	defer e.turns.Release(1)
	ctx, span := e.tracer.Start(ctx, name, trace.WithSpanKind(kind))
	defer span.End()
	outcome, err := e.caches.route(request.Keys).ServePrompt(ctx, kvcache.Prompt{
		Keys: request.Keys, Tokens: request.Tokens, ChunkTokens: request.BlockTokens, Class: request.Class,
	})
	if err != nil {
		span.SetAttributes(semconv.ErrorType(err))
		span.SetStatus(codes.Error, err.Error())
	}
	return outcome, err
}

// play starts the requests of source in order, each when it is due, and waits
// for them. The end of ctx is no error.
func (e *engine) play(ctx context.Context, source workload.Source, speed float64) error {
	requests, playing := errgroup.WithContext(ctx)
	requests.Go(func() error {
		pace := workload.Pace{Start: time.Now(), Speed: speed}
		for {
			request, err := source.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			if _, err := pace.Wait(playing, request); err != nil {
				return err
			}
			if err := e.turns.Acquire(playing, 1); err != nil {
				return err
			}
			requests.Go(func() error {
				_, err := e.useTurn(playing, "workload request", trace.SpanKindInternal, request)
				return err
			})
		}
	})
	if err := requests.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}
