package kvevents

import (
	"fmt"
	"math"
	"slices"
)

// DefaultMaxBlocks is what a zero Config.MaxBlocks stands for.
const DefaultMaxBlocks = 12_000_000

const maxTokenBytes = 1 << 30

// Config describes what an [Observer] reports. The zero Config is ready to use.
type Config struct {
	// CurveBlocks are sizes of a tier below the GPU, for the capacity curve.
	// With no sizes here or in CurveBytes, the curve doubles from 8 GiB to 8 TiB
	// if TokenBytes is set, and from 2,048 to 2,097,152 blocks if it is not.
	CurveBlocks []int
	// CurveBytes are more sizes, in bytes. They need TokenBytes.
	CurveBytes []int64
	// TokenBytes is the size of one token's KV cache, or zero if it is unknown.
	TokenBytes int64
	// MaxBlocks is the most blocks to remember, in all tiers together. Past it,
	// the observer forgets its largest tier, whose figures become incomplete.
	MaxBlocks int
}

func (c Config) validate() error {
	switch {
	case c.TokenBytes < 0 || c.TokenBytes > maxTokenBytes:
		return fmt.Errorf("Config.TokenBytes is %d; it must be from 0 to %d", c.TokenBytes, maxTokenBytes)
	case c.MaxBlocks < 0:
		return fmt.Errorf("Config.MaxBlocks is %d; it cannot be negative", c.MaxBlocks)
	case len(c.CurveBlocks) > 0 && slices.Min(c.CurveBlocks) <= 0:
		return fmt.Errorf("Config.CurveBlocks has %d; a size must be positive", slices.Min(c.CurveBlocks))
	case len(c.CurveBytes) > 0 && slices.Min(c.CurveBytes) <= 0:
		return fmt.Errorf("Config.CurveBytes has %d; a size must be positive", slices.Min(c.CurveBytes))
	case len(c.CurveBytes) > 0 && c.TokenBytes == 0:
		return fmt.Errorf("Config.CurveBytes has %d sizes, which need Config.TokenBytes", len(c.CurveBytes))
	}
	return nil
}

// withDefaults returns a copy that shares no memory with c. The default sizes
// are the same for every engine, so that a fleet's curves add up.
func (c Config) withDefaults() Config {
	const defaultSizes = 11
	c.CurveBlocks, c.CurveBytes = slices.Clone(c.CurveBlocks), slices.Clone(c.CurveBytes)
	if len(c.CurveBlocks)+len(c.CurveBytes) == 0 {
		for doublings := range defaultSizes {
			if c.TokenBytes > 0 {
				c.CurveBytes = append(c.CurveBytes, 8<<30<<doublings)
			} else {
				c.CurveBlocks = append(c.CurveBlocks, 2048<<doublings)
			}
		}
	}
	if c.MaxBlocks == 0 {
		c.MaxBlocks = DefaultMaxBlocks
	}
	return c
}

// curve returns the sizes in blocks. It leaves out those in bytes while blockBytes is unknown.
func (c Config) curve(blockBytes int64) []int {
	sizes := slices.Clone(c.CurveBlocks)
	for _, size := range c.CurveBytes {
		if blockBytes > 0 {
			sizes = append(sizes, int(min(max(1, size/blockBytes), math.MaxInt32)))
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}
