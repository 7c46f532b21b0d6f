package tiering

import (
	"fmt"

	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/metrics"
)

// FleetConfig describes a [Fleet].
type FleetConfig struct {
	// CurveChunks are the sizes of one cache shared by all members: at most 64, in any
	// order. Nil means 2 to 1,024 times the first member's, and an empty slice means no curve.
	CurveChunks []int
}

// Fleet is engines that serve the same model with the same keys, seen from one process.
// A tracker joins through Config.Fleet. A chunk that it computes while another member
// holds it then has the cause "elsewhere", which is what routing costs.
//
// A Fleet is safe for concurrent use, and takes at most 16 MiB however many members it
// has. It keeps each one alive until [MetricsTracker.LeaveFleet].
type Fleet ledger.Fleet

// NewFleet returns a fleet with no members, or an error that names the field at fault.
func NewFleet(config FleetConfig) (*Fleet, error) {
	if err := validateCurve(config.CurveChunks); err != nil {
		return nil, fmt.Errorf("tiering: FleetConfig.%w", err)
	}
	return (*Fleet)(ledger.NewFleet(ascending(config.CurveChunks))), nil
}

// Stats returns the members added up, as [metrics.Sum] does, with the counts of those
// that have left. Its capacity curve is that of one cache shared by all.
func (f *Fleet) Stats() metrics.Snapshot {
	if !(*ledger.Fleet)(f).Made() {
		return metrics.Snapshot{}
	}
	return (*ledger.Fleet)(f).Stats()
}

// LeaveFleet takes the tracker out of its fleet, if it has one. Its chunks are then
// held by no one, and the fleet keeps its counts so far. The tracker goes on counting.
func (t *MetricsTracker) LeaveFleet() {
	if t.on() {
		t.ledger.Leave()
	}
}
