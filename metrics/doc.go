// Package metrics holds what a tracker has counted.
//
// A [Snapshot] is an immutable value with the series of the [Catalog]. Read
// it with typed getters such as [Snapshot.Tier] and [Snapshot.HitRate], print
// it as a table, or send it elsewhere as JSON. An [Accumulator] adds snapshots
// up, and a [Reporter] stores them in the background. The packages prom and
// otelbridge export any [Source] to Prometheus and OpenTelemetry.
package metrics
