package tiering

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/internal/capacity"
)

// MetricsTracker counts what one engine's tiered cache does. It starts no
// goroutine and needs no closing.
type MetricsTracker struct {
	config    Config
	labels    []string // of each tier
	spanKeys  []spanKeys
	maxChunks int64 // the most whose bytes fit in an int64
	epoch     time.Time

	// Each part has its own lock, and no recording call holds two.
	shards   shards
	lanes    [][directions]lane // of each secondary tier
	curve    *capacity.Curve
	outcomes outcomes
	reader   reader

	allocationFailures atomic.Uint64
	misuses            [misuseKinds]atomic.Uint64
}

// NewMetricsTracker returns a tracker with every series at zero, or an error
// that names the field at fault.
func NewMetricsTracker(config Config) (*MetricsTracker, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("tiering: %w", err)
	}
	config.Tiers = slices.Clone(config.Tiers)
	capacities := capacity.Sizes(config.PrimaryChunks)
	t := &MetricsTracker{
		config:    config,
		labels:    config.tierLabels(),
		maxChunks: math.MaxInt64 / max(1, config.ChunkBytes),
		epoch:     time.Now(),
		lanes:     make([][directions]lane, len(config.Tiers)),
		curve:     capacity.NewCurve(capacities),
	}
	t.spanKeys = newSpanKeys(t.labels)
	t.shards.init(t)
	for i := range t.lanes {
		for d := range directions {
			t.lanes[i][d].init(t, i+1, d)
		}
	}
	t.outcomes.init(config)
	t.reader.init(t, capacities)
	return t, nil
}

// now reads only the monotonic clock, which takes half the time of time.Now.
func (t *MetricsTracker) now() time.Duration { return max(0, time.Since(t.epoch)) }
