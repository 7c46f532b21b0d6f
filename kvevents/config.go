package kvevents

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/tiering"
)

// DefaultMaxBlocks is what a zero Config.MaxBlocks stands for.
const DefaultMaxBlocks = 12_000_000

const (
	maxTokenBytes = 1 << 30
	maxCurveSizes = 64
)

// Config describes what an [Observer] reports. The zero Config is ready to use.
type Config struct {
	// CurveBlocks are sizes of a tier below the GPU, for the capacity curve.
	// With no sizes here or in CurveBytes, the curve doubles from 8 GiB to 8 TiB
	// if TokenBytes is set. If it is not, it doubles ten times from 32,768 tokens,
	// which are 2,048 blocks of 16.
	CurveBlocks []int
	// CurveBytes are more sizes, in bytes. They need TokenBytes.
	CurveBytes []int64
	// TokenBytes is the size of one token's KV cache, or zero if it is unknown.
	TokenBytes int64
	// MaxBlocks is the most blocks to remember, in all tiers together. Past it,
	// the observer forgets its largest tier, whose figures become incomplete.
	MaxBlocks int
	// Fleet, if set, is the engines that serve the same model with the same block size.
	// A block that this engine computes while another holds it has the cause "elsewhere".
	Fleet *tiering.Fleet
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
	case len(c.CurveBlocks)+len(c.CurveBytes) > maxCurveSizes:
		return fmt.Errorf("Config.CurveBlocks and Config.CurveBytes have %d sizes; the limit is %d", len(c.CurveBlocks)+len(c.CurveBytes), maxCurveSizes)
	case c.Fleet != nil && !(*ledger.Fleet)(c.Fleet).Made():
		return errors.New("Config.Fleet must come from tiering.NewFleet")
	}
	return nil
}

// withDefaults returns a copy that shares no memory with c.
func (c Config) withDefaults() Config {
	c.CurveBlocks, c.CurveBytes, c.MaxBlocks = slices.Clone(c.CurveBlocks), slices.Clone(c.CurveBytes), cmp.Or(c.MaxBlocks, DefaultMaxBlocks)
	return c
}

// curve returns the sizes in blocks. The default sizes are the same for every
// engine with such blocks, so that a fleet's curves add up.
func (c Config) curve(blockTokens int) (sizes []int64) {
	const defaultSizes, firstBytes, firstTokens = 11, 8 << 30, 32 << 10
	add := func(amount, each int64) { sizes = append(sizes, max(1, amount/each)) }
	for _, blocks := range c.CurveBlocks {
		add(int64(blocks), 1)
	}
	for _, bytes := range c.CurveBytes {
		add(bytes, c.TokenBytes*int64(blockTokens))
	}
	if len(sizes) == 0 {
		for doublings := range defaultSizes {
			if c.TokenBytes > 0 {
				add(firstBytes<<doublings, c.TokenBytes*int64(blockTokens))
			} else {
				add(firstTokens<<doublings, int64(blockTokens))
			}
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}
