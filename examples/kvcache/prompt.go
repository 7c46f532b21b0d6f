package kvcache

import (
	"cmp"
	"math"

	"github.com/tierstat/tierstat/lookup"
)

// DefaultChunkTokens is the number of tokens behind one id of a Mooncake trace.
const DefaultChunkTokens = 512

// Prompt is what a request asks for.
type Prompt struct {
	// Keys name the prompt's chunks, from first to last. A key that repeats
	// counts once.
	Keys []lookup.Key
	// Tokens is the prompt's length. It may end inside the last chunk, or go
	// past it. Zero means that it fills its chunks exactly.
	Tokens int
	// ChunkTokens is the number of tokens in a full chunk. Zero means
	// [DefaultChunkTokens].
	ChunkTokens int
	// Class is an optional tenant or route, which gets a hit rate of its own.
	Class string
}

// Outcome says where a request's chunks came from.
type Outcome struct {
	// Chunks is the number of distinct keys.
	Chunks int `json:"chunks"`
	// PrimaryHits and DiskHits are the chunks that the prefix scan found.
	PrimaryHits int `json:"primary_hits"`
	DiskHits    int `json:"disk_hits"`
	// Computed is the number of chunks from the first one that was not found,
	// or did not arrive from the disk.
	Computed int `json:"computed"`

	// Tokens is the prompt's length.
	Tokens int `json:"tokens"`
	// PrimaryTokens and DiskTokens are the tokens that were really delivered, by
	// the tier in which they were found.
	PrimaryTokens int `json:"primary_tokens"`
	DiskTokens    int `json:"disk_tokens"`
}

// normalized returns the prompt with distinct keys and with its defaults filled
// in, and the position of each key.
func (p Prompt) normalized() (Prompt, map[lookup.Key]int) {
	keys, position := make([]lookup.Key, 0, len(p.Keys)), make(map[lookup.Key]int, len(p.Keys))
	for _, key := range p.Keys {
		if _, again := position[key]; !again {
			position[key] = len(keys)
			keys = append(keys, key)
		}
	}
	p.Keys = keys
	// The cap keeps every product of chunks and tokens within an int.
	p.ChunkTokens = min(cmp.Or(max(p.ChunkTokens, 0), DefaultChunkTokens), math.MaxInt/(len(keys)+1))
	p.Tokens = cmp.Or(max(p.Tokens, 0), len(keys)*p.ChunkTokens)
	return p, position
}

// tokensAt returns the number of tokens in the chunk at a position.
func (p Prompt) tokensAt(position int) int {
	return min(max(p.Tokens-position*p.ChunkTokens, 0), p.ChunkTokens)
}
