// Package backpressure decides whether a tier takes a store.
//
// Every store pins chunks of the primary tier until it ends, so a slow, full or
// hung tier that is fed regardless uses up the cache that serves requests.
// Dropping a store costs at most a later miss.
//
// Set a tier's Backpressure field to [Local] or [Network], or to the result of
// [NewEMA] for other thresholds, and ask the tracker's AdmitStore before each
// store. Each tier needs a detector of its own. For other rules, implement
// [Detector].
package backpressure
