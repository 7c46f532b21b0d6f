package tiering

import (
	"sync"
	"time"

	"github.com/tierstat/tierstat/internal/wide"
)

// DeviceLoaded records a transfer from the primary tier to the device.
func (t *MetricsTracker) DeviceLoaded(bytes int64, took time.Duration) {
	if t.on() {
		t.transferred(&t.device.loaded, bytes, took)
	}
}

// DeviceStored records a transfer from the device to the primary tier.
func (t *MetricsTracker) DeviceStored(bytes int64, took time.Duration) {
	if t.on() {
		t.transferred(&t.device.stored, bytes, took)
	}
}

// deviceTransfers is what has moved between the device and the primary tier.
type deviceTransfers struct {
	mu             sync.Mutex
	loaded, stored transfers
}

type transfers struct{ bytes, time wide.Uint }

func (t *MetricsTracker) transferred(into *transfers, bytes int64, took time.Duration) {
	if bytes < 0 {
		t.misused(badSize)
		return
	}
	took = t.notNegative(took)
	t.device.mu.Lock()
	into.bytes.Add(uint64(bytes))
	into.time.Add(uint64(took))
	t.device.mu.Unlock()
}

func (d *deviceTransfers) read() (loaded, stored transfers) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.loaded, d.stored
}
