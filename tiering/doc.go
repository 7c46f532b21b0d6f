// Package tiering is the tracker: the one package that a server records through.
//
// Make one [MetricsTracker] per engine. For each request, call
// [MetricsTracker.NewRequest], report its lookups, and call [Request.Allocated],
// [Request.Served] and [Request.Finish]. For each transfer between tiers, start a
// [Job] and finish it. Ask [MetricsTracker.AdmitStore] before a cascade. Report
// what tiers hold with [MetricsTracker.ChunksStored], [MetricsTracker.ChunksLost]
// and [MetricsTracker.SetUsage]. Trackers of one model can form a [Fleet]. To show
// the numbers, give the tracker to metrics/page, metrics/prom or metrics/otelbridge.
//
// Everything here is safe for concurrent use. Nothing panics or waits on I/O:
// a call with a wrong argument is ignored or corrected, and counted in
// tierstat_misuse_total. A nil tracker and its zero Request and Job do nothing,
// so a host turns metrics off by passing nil.
package tiering
