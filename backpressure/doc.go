// Package backpressure decides whether a tier takes a store.
//
// Every store pins chunks of the primary tier until it ends, so a slow, full or
// hung tier that is fed regardless uses up the cache that serves requests.
// A dropped store is a miss later, so one is dropped only when keeping it would
// do that harm, or when the tier keeps failing.
//
// Set a tier's Backpressure field to [Local] or [Network], and ask the tracker's
// AdmitStore before each store. Each tier needs a detector of its own. [NewEMA]
// takes other figures. For other rules, implement [Detector].
package backpressure
