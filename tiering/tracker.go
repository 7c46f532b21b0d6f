package tiering

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/ledger"
)

// MetricsTracker counts what one engine's tiered cache does. It starts no
// goroutine and needs no closing.
type MetricsTracker struct {
	config    Config
	places    []string // the labels of the device and the tiers
	labels    []string // the labels of the tiers alone
	spanKeys  []spanKeys
	maxChunks int64 // the most whose bytes fit in an int64
	clock     clock
	tracer    atomic.Pointer[providedTracer]
	classes   classes
	misuses   map[misuse]*atomic.Uint64

	// Each part has its own lock, and no recording call holds two.
	shards   shards
	lanes    [][directions]lane // of each secondary tier
	ledger   *ledger.Ledger
	_        cacheLine
	outcomes outcomes
	device   deviceTransfers
	reader   reader

	allocationFailures atomic.Uint64
	requests           atomic.Uint64 // counted only to choose the timed ones on a host's clock
}

// NewMetricsTracker returns a tracker that has counted nothing, or an error that
// names the field at fault.
func NewMetricsTracker(config Config) (*MetricsTracker, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("tiering: %w", err)
	}
	config.Tiers = slices.Clone(config.Tiers)
	places := config.placeLabels()
	t := &MetricsTracker{
		config:    config,
		places:    places,
		labels:    places[ledger.PlaceOf(Primary):],
		spanKeys:  newSpanKeys(places),
		maxChunks: math.MaxInt64 / max(1, config.ChunkBytes),
		misuses:   newMisuses(),
		lanes:     make([][directions]lane, len(config.Tiers)),
	}
	if err := t.clock.init(config.Now); err != nil {
		return nil, fmt.Errorf("tiering: %w", err)
	}
	t.ledger = ledger.New(ledger.Config{
		Secondaries: len(config.Tiers), DeviceChunks: int64(config.DeviceChunks), PrimaryChunks: int64(config.PrimaryChunks),
		ChunkBytes: config.ChunkBytes, CurveSizes: config.curveSizes(), Now: t.now,
	})
	t.shards.init(t)
	t.classes.init(len(t.shards.all), len(places))
	for i := range t.lanes {
		for d := range directions {
			t.lanes[i][d].init(t, i+1, d)
		}
	}
	t.outcomes.init(config)
	t.reader.init(t)
	if config.Fleet != nil {
		t.ledger.Join((*ledger.Fleet)(config.Fleet), t)
	}
	return t, nil
}

// on reports whether t counts. A nil tracker and a zero one do not.
func (t *MetricsTracker) on() bool { return t != nil && t.labels != nil }
