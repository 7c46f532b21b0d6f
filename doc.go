// Package tierstat shows how an LLM inference server's tiered KV cache works.
// This package holds only the guide; a server records through package tiering.
//
// # Terms
//
// A server keeps KV chunks in a primary tier (host RAM). It cascades them down
// to secondary tiers (disk, object store, peers), and promotes them back on a
// hit. Each transfer is a job, which pins its chunks in the primary tier.
//
// # Recording
//
// Make one [github.com/tierstat/tierstat/tiering.MetricsTracker] per engine,
// and call it where the scheduler does each thing:
//
//	a request arrives         request := tracker.NewRequest(ctx); request.Touch(keys)
//	a tier answers            request.Lookup(…) or request.LookupBatch(…)
//	it gets its memory        request.Allocated()
//	it ends or is aborted     request.Finish()
//	chunks move up            job := request.StartPromotion(tier, chunks)
//	chunks may move down      if tracker.AdmitStore(tier, chunks) { job := request.StartCascade(tier, chunks) }
//	a transfer ends           job.Finish(jobs.Result{Err: err})
//
// Report every lookup, on every step: the tracker counts each key once per
// request and tier. No call panics or waits on I/O, and a nil tracker does nothing.
//
// # Reading
//
// The tracker's Stats and TakeStats return a
// [github.com/tierstat/tierstat/metrics.Snapshot], which has typed getters,
// prints as a table and travels as JSON.
//
//   - [github.com/tierstat/tierstat/metrics/prom] serves it on /metrics under vLLM's names.
//   - [github.com/tierstat/tierstat/metrics/otelbridge] gives it to an OpenTelemetry reader.
//   - [github.com/tierstat/tierstat/metrics.Reporter] stores it in the background.
//
// # Sick tiers
//
// [github.com/tierstat/tierstat/backpressure] drops stores to a slow, full or
// hung tier. [github.com/tierstat/tierstat/jobs.Poller] finishes the jobs of
// storage that has no completion callback.
package tierstat
