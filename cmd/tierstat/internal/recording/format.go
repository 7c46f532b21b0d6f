// Package recording keeps what `tierstat watch` hears in files, and reads them again.
//
// A file is gzip over msgpack values. The first is a [Header], as JSON in a string.
// Each of the others is an [Entry], as the array [kind, Unix microseconds, engine,
// serial, body]. The body is a batch without token ids, or else JSON in a string.
// An engine is a number, which an entry of the kind "engine" explains in each file.
//
// A file that starts with a batch is a plain stream: one engine's batches, as it sent them.
package recording

import (
	"time"

	"github.com/tierstat/tierstat/kvevents"
)

// version is that of the format. Readers keep reading every earlier one.
const version = 1

// Header begins each file.
type Header struct {
	Version int `json:"tierstat_recording"`
	// Run is the same in all files of one run of watch, and Part counts them.
	Run  string `json:"run"`
	Part int    `json:"part"`
	Settings
}

// Settings are the flags that the figures depend on.
type Settings struct {
	TokenBytes  int64   `json:"token_bytes,omitempty"`
	CurveBlocks []int   `json:"curve_blocks,omitempty"`
	CurveBytes  []int64 `json:"curve_bytes,omitempty"`
	MaxBlocks   int     `json:"max_blocks,omitempty"`
}

// Engine says which engine an entry is about, and what is known of it.
type Engine struct {
	// Number tells it from the others of its run.
	Number   uint64 `json:"-"`
	Endpoint string `json:"endpoint"`
	Host     string `json:"host,omitempty"`
	// Topic is bytes, because it need not be text.
	Topic   []byte `json:"topic,omitempty"`
	Rank    int    `json:"rank"`
	Model   string `json:"model,omitempty"`
	Decodes bool   `json:"decodes,omitempty"`
}

// Kind says what happened.
type Kind string

// The kinds of entry.
const (
	Batch     Kind = "batch"
	Replayed  Kind = "replayed" // a batch from the replay socket
	Missed    Kind = "missed"
	Restarted Kind = "restarted"
	Counted   Kind = "counted" // a reading of the engine's page
	Left      Kind = "left"

	described Kind = "engine"
)

// Entry is one thing that happened to an engine.
type Entry struct {
	Kind   Kind
	Time   time.Time
	Engine *Engine
	// Serial counts the engine's entries from 0, so that a reader can tell when some are gone.
	Serial uint64

	// Batch is set for Batch and Replayed.
	Batch []byte
	Details
}

// Details is the body of an entry that has no batch.
type Details struct {
	// Batches is how many were Missed, if that is known.
	Batches  uint64             `json:"batches,omitempty"`
	Counters *kvevents.Counters `json:"counters,omitempty"`
}

func (k Kind) hasBatch() bool { return k == Batch || k == Replayed }
