package tiering

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/internal/capacity"
	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/metrics"
)

// Tiers are numbered from the top. Tier i is Config.Tiers[i-1].
const (
	// Device is the engine's own cache above the primary tier, usually the GPU.
	// It has contents and serves tokens, but has no lookups or jobs.
	Device = -1
	// Primary is the tier that chunks are promoted to and cascaded from, usually RAM.
	Primary = 0
)

const (
	maxTiers      = 256
	maxTypeBytes  = 128
	maxCurveSizes = 64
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
	// PrimaryChunks is the primary tier's capacity. If it is zero, the gauges
	// of pinned chunks stay zero, and there are no promotion outcomes.
	PrimaryChunks int
	// DeviceChunks is the device's capacity. It sizes the curve when there is no primary tier.
	DeviceChunks int
	// ChunkBytes is the size of a chunk. Secondary tiers need it.
	ChunkBytes int64
	// TimeOneIn makes one request in so many [Request.Timed], at random; 0 and 1
	// time every request. Counters are exact either way.
	TimeOneIn int
	// CurveChunks are the sizes of the capacity curve: at most 64, in any order.
	// Nil means ¼ to 64 times PrimaryChunks, or else DeviceChunks. An empty slice means no curve.
	CurveChunks []int
	// Fleet, if it is not nil, takes the tracker as a member.
	Fleet *Fleet
	// Now is the clock of every age, delay, latency, window and backpressure
	// decision. Nil is the real clock. It is first read by NewMetricsTracker, and
	// then by any call, so it must be quick and must not call the tracker.
	Now func() time.Time
}

func (c Config) validate() error {
	switch {
	case len(c.Tiers) > maxTiers:
		return fmt.Errorf("Config.Tiers has %d tiers; the limit is %d", len(c.Tiers), maxTiers)
	case c.PrimaryChunks < 0:
		return fmt.Errorf("Config.PrimaryChunks is %d; it cannot be negative", c.PrimaryChunks)
	case c.DeviceChunks < 0:
		return fmt.Errorf("Config.DeviceChunks is %d; it cannot be negative", c.DeviceChunks)
	case c.ChunkBytes < 0, c.ChunkBytes == 0 && len(c.Tiers) > 0:
		return fmt.Errorf("Config.ChunkBytes is %d; set it to the size of a chunk", c.ChunkBytes)
	case c.TimeOneIn < 0:
		return fmt.Errorf("Config.TimeOneIn is %d; it cannot be negative", c.TimeOneIn)
	case c.Fleet != nil && !(*ledger.Fleet)(c.Fleet).Made():
		return errors.New("Config.Fleet must come from NewFleet")
	}
	if err := validateCurve(c.CurveChunks); err != nil {
		return fmt.Errorf("Config.%w", err)
	}
	for i, tier := range c.Tiers {
		if tier.Type == "" || len(tier.Type) > maxTypeBytes || !utf8.ValidString(tier.Type) {
			return fmt.Errorf("Config.Tiers[%d].Type is %.40q; it must be 1 to %d bytes of UTF-8", i, tier.Type, maxTypeBytes)
		}
		if slices.ContainsFunc(c.Tiers[:i], tier.sharesDetector) {
			return fmt.Errorf("Config.Tiers[%d].Backpressure is also an earlier tier's; each needs a detector of its own", i)
		}
	}
	return nil
}

func (c Config) curveSizes() []int64 {
	if c.CurveChunks == nil {
		return capacity.Sizes(int64(cmp.Or(c.PrimaryChunks, c.DeviceChunks)))
	}
	return ascending(c.CurveChunks)
}

func validateCurve(sizes []int) error {
	switch {
	case len(sizes) > maxCurveSizes:
		return fmt.Errorf("CurveChunks has %d sizes; the limit is %d", len(sizes), maxCurveSizes)
	case len(sizes) > 0 && slices.Min(sizes) < 1:
		return fmt.Errorf("CurveChunks has the size %d; each must be at least 1", slices.Min(sizes))
	}
	return nil
}

// ascending returns the distinct sizes in order, or nil for nil.
func ascending(chunks []int) []int64 {
	if chunks == nil {
		return nil
	}
	sizes := []int64{}
	for _, size := range slices.Compact(slices.Sorted(slices.Values(chunks))) {
		sizes = append(sizes, int64(size))
	}
	return sizes
}

func (c Config) placeLabels() []string {
	labels := []string{metrics.DeviceLabel, "0:primary"}
	for i, tier := range c.Tiers {
		labels = append(labels, strconv.Itoa(i+1)+":"+tier.Type)
	}
	return labels
}
