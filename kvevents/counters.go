package kvevents

import (
	"time"

	"github.com/tierstat/tierstat/internal/series"
)

// Engine is a kind of engine. Findings and doubts name its own settings.
type Engine string

// The engines that are known.
const (
	VLLM   Engine = "vllm"
	SGLang Engine = "sglang"
)

// Counters is one reading of an engine's own /metrics page. Tokens are totals
// since the engine started. A size that the page does not give is zero.
type Counters struct {
	Engine Engine
	// Time is when the page was read. Zero means now.
	Time time.Time
	// Started is when the engine's process started, or zero if that is unknown.
	Started time.Time

	PromptTokens uint64
	// DeviceTokens, HostTokens and StorageTokens came from the GPU, from RAM and from storage.
	DeviceTokens, HostTokens, StorageTokens uint64
	// PeerTokens came from another engine, as a decode node's come from its prefill node.
	PeerTokens uint64
	// ExternalTokens came from below the GPU, through a connector that does not say from where.
	ExternalTokens uint64
	// UnsplitTokens were cached, by an engine that does not even say whether on the GPU.
	UnsplitTokens uint64
	// Shared is true if the tokens are this rank's even share of a count for several ranks.
	// They are then not compared with its events.
	Shared bool

	// BlockTokens is the size of a block. DeviceBlocks and HostBlocks are capacities.
	BlockTokens              int
	DeviceBlocks, HostBlocks int64
}

// SetCounters gives the observer the engine's own counts, which then stand in its figures
// for the loads that events imply. It works with no events at all. Call it after each reading
// of the page. The first reading counts whole, and totals go on when the engine restarts.
func (o *Observer) SetCounters(c Counters) {
	o.mu.Lock()
	defer o.unlock()
	if c.Time.IsZero() || !series.Storable(c.Time) {
		c.Time = time.Now()
	}
	// Events know better, because a hybrid model has blocks of several sizes.
	if o.account == nil || o.account.blockTokens == 0 {
		o.setBlockTokens(min(max(0, c.BlockTokens), maxBlockTokens), c.Time)
	}
	o.takeCounters(c)
}

const maxBlockTokens = 1 << 20
