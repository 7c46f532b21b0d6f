package kvevents

import "time"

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
	// Time is when the page was read.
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
