package tiering

import (
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tierstat/tierstat/backpressure"
)

// Primary is the number of the primary tier. Tier i is Config.Tiers[i-1].
const Primary = 0

const (
	maxTiers     = 256
	maxTypeBytes = 128
)

// Tier describes a secondary tier.
type Tier struct {
	// Type names it in the tier label, after its number: "fs" gives "1:fs".
	Type string
	// Backpressure decides whether the tier takes a store; nil admits every
	// one. Each tier needs a detector of its own.
	Backpressure backpressure.Detector
}

// Config describes the cache that a tracker watches.
type Config struct {
	// Tiers are the secondary tiers, in lookup order: none to 256.
	Tiers []Tier
	// PrimaryChunks is the primary tier's capacity. If it is zero, the usage
	// gauges stay zero, and there is no capacity curve and no promotion outcome.
	PrimaryChunks int
	// ChunkBytes is the size of a chunk. Secondary tiers need it.
	ChunkBytes int64
	// TimeOneIn makes one request in so many [Request.Timed], at random; 0 and 1
	// time every request. Counters are exact either way.
	TimeOneIn int
}

func (c Config) validate() error {
	switch {
	case len(c.Tiers) > maxTiers:
		return fmt.Errorf("Config.Tiers has %d tiers; the limit is %d", len(c.Tiers), maxTiers)
	case c.PrimaryChunks < 0:
		return fmt.Errorf("Config.PrimaryChunks is %d; it cannot be negative", c.PrimaryChunks)
	case c.ChunkBytes < 0, c.ChunkBytes == 0 && len(c.Tiers) > 0:
		return fmt.Errorf("Config.ChunkBytes is %d; set it to the size of a chunk", c.ChunkBytes)
	case c.TimeOneIn < 0:
		return fmt.Errorf("Config.TimeOneIn is %d; it cannot be negative", c.TimeOneIn)
	}
	for i, tier := range c.Tiers {
		if tier.Type == "" || len(tier.Type) > maxTypeBytes || !utf8.ValidString(tier.Type) {
			return fmt.Errorf("Config.Tiers[%d].Type is %.40q; it must be 1 to %d bytes of UTF-8", i, tier.Type, maxTypeBytes)
		}
		if ema, _ := tier.Backpressure.(*backpressure.EMA); ema != nil && slices.ContainsFunc(c.Tiers[:i], func(other Tier) bool { return other.Backpressure == ema }) {
			return fmt.Errorf("Config.Tiers[%d].Backpressure is also an earlier tier's; each needs a detector of its own", i)
		}
	}
	return nil
}

func (c Config) tierLabels() []string {
	labels := []string{"0:primary"}
	for i, tier := range c.Tiers {
		labels = append(labels, strconv.Itoa(i+1)+":"+tier.Type)
	}
	return labels
}
