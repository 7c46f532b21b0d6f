// Package metrics holds what a tracker has counted.
//
// A [Snapshot] is an immutable value with the series of the [Catalog]. Most
// programs need only [Snapshot.HitRate], [Snapshot.Causes], [Snapshot.Findings],
// [Snapshot.Doubts] and [Snapshot.CapacityCurve]. It also prints as a table, and
// travels as JSON. [Sum] adds up engines, an [Accumulator] one engine's takes,
// and a [Reporter] stores them in the background. The packages prom and
// otelbridge export any [Source] to Prometheus and OpenTelemetry.
package metrics
