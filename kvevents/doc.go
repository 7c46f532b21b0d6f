// Package kvevents counts what a vLLM or SGLang engine's KV cache does, from
// the events that the engine publishes when a block enters or leaves a tier.
// It does no I/O; `tierstat watch` connects it to ZeroMQ and to /metrics.
//
// Make an [Observer] for each engine, and feed it that engine's batches in
// order. It is a metrics.Source, so every exporter can serve it. Engines that
// serve one model share a tiering.Fleet, which shows what routing costs.
//
// A chunk is one of the engine's blocks. The GPU is the tier "device", CPU
// memory is "0:primary", and other media are secondary tiers. A block that is
// stored on the GPU was missing there. It was loaded if a lower tier held it and
// the blocks before it; otherwise it was computed, and gets a cause.
//
// Events show neither prompts nor hits on the GPU. With events alone, every share
// is a share of the blocks that the GPU lacked, and there is no hit rate. After
// [Observer.SetCounters], tokens are the engine's own, and shares are of prompt
// tokens. Where events contradict each other or the engine, the snapshot has a doubt.
//
// Events carry users' prompts as token ids. This package never keeps or quotes
// one, and a [Redactor] takes them out of batches that are to be recorded.
package kvevents
