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
//	a request arrives         request := tracker.NewRequest(ctx)
//	it leaves the queue       request.Touch(keys)
//	a scan begins             timer := request.Timer()
//	a tier answers            request.Lookup(tier, key, result, timer.Lap()), or LookupBatch
//	it gets its memory        request.Allocated()
//	its loads have ended      request.Served(tiering.Reuse{Tokens: n, Device: d, Tiers: found, Computed: rest})
//	it ends or is aborted     request.Finish()
//	chunks move up            job := request.StartPromotion(tier, chunks)
//	chunks may move down      if tracker.AdmitStore(tier, chunks) { job := request.StartCascade(tier, chunks) }
//	a transfer ends           job.Finish(jobs.Result{Err: err})
//	a tier's contents change  tracker.ChunksStored(tier, keys), ChunksLost, TierCleared, SetUsage
//
// Every call is optional. The hit rate needs only Served, and the capacity curve
// only Touch. The causes of computing need Served with Computed, and the calls on
// contents. Report every lookup, on every step: the tracker counts each
// key once per request and tier. No call panics or waits on I/O, and a nil tracker
// does nothing.
//
// # Where an engine's parts fit
//
//   - The GPU's own prefix cache is the tier tiering.Device, above the primary. Its
//     tokens go in Reuse.Device, and its transfers in DeviceLoaded and DeviceStored.
//     With no other tier, Config.DeviceChunks sizes the curve.
//   - For a hybrid model, report the keys of one full-attention group, and count a
//     token as cached only if every group had what it needed.
//   - Ranks that share a scheduler share a tracker, with ChunkBytes summed over
//     them. Data parallel ranks get a tracker each, in one tiering.Fleet.
//   - A tiering.Prefill adds up the steps of a chunked prefill for Served.
//   - Generated text is not part of the prompt. Report its chunks with ChunksStored,
//     and the next turn hits them.
//   - A cache without chunks reports tokens and bytes alone, with Served and SetUsage.
//   - A simulator sets Config.Now.
//
// # Reading
//
// The tracker's Stats and TakeStats return a
// [github.com/tierstat/tierstat/metrics.Snapshot], which has typed getters,
// prints as a table and travels as JSON. Most programs need five of them: HitRate,
// Causes, Findings, CapacityCurve, and Doubts, which names any call that is wired wrongly.
//
//   - [github.com/tierstat/tierstat/metrics/page] shows it in a browser.
//   - [github.com/tierstat/tierstat/metrics/prom] serves it on /metrics under vLLM's names.
//   - [github.com/tierstat/tierstat/metrics/otelbridge] gives it to an OpenTelemetry reader.
//   - [github.com/tierstat/tierstat/metrics.Reporter] stores it in the background.
//
// # Sick tiers
//
// [github.com/tierstat/tierstat/backpressure] drops stores to a slow, full or
// hung tier. [github.com/tierstat/tierstat/jobs.Poller] finishes the jobs of
// storage that has no completion callback.
//
// # Engines that cannot embed Go
//
// [github.com/tierstat/tierstat/kvevents] gets the same answers from the events
// that vLLM and SGLang publish. The tierstat command serves them with "watch",
// and sizes a cache from a trace with "plan".
package tierstat
