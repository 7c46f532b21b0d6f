package page

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
)

// frame is a source's totals at one time, packed into about a tenth of a snapshot's memory.
// It has every series, so any two frames give a window's figures and findings exactly.
type frame struct {
	// at counts from the handler's start. The source may have a clock of its own.
	at         time.Duration
	start, end time.Time
	// ids are shared with the frame before while they are the same.
	ids   []series.ID
	cells []byte
}

// These are what the structs take on a 64-bit machine.
const frameBytes, idBytes = 112, 40

// Each packed cell begins with a byte of these, which say what follows.
const (
	hasTotal = 1 << iota
	hasGauge
	hasHistogram
)

func newFrame(at time.Duration, total metrics.Snapshot, knownIDs []series.ID) *frame {
	set := series.Set(total)
	f := &frame{at: at, ids: knownIDs, start: total.Start(), end: total.End()}
	if !slices.Equal(knownIDs, set.IDs()) {
		f.ids = set.IDs()
	}
	packed := make([]byte, 0, 4096)
	for _, cell := range set.Cells() {
		packed = appendCell(packed, cell)
	}
	f.cells = slices.Clone(packed)
	return f
}

func appendCell(dst []byte, cell series.Cell) []byte {
	head := len(dst)
	dst = append(dst, 0)
	if cell.Total != (wide.Uint{}) {
		dst = cell.Total.AppendVarint(dst)
		dst[head] |= hasTotal
	}
	if cell.Gauge != 0 {
		// A round number's last bytes are zero, and reversed they take no room.
		dst = binary.AppendUvarint(dst, bits.ReverseBytes64(math.Float64bits(cell.Gauge)))
		dst[head] |= hasGauge
	}
	if cell.Histogram != nil {
		dst = cell.Histogram.Sum().AppendVarint(dst)
		// Each bucket is its distance from the one before, then its count. A distance of zero ends them.
		last := -1
		for bucket, n := range cell.Histogram.Buckets() {
			dst, last = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(int(bucket)-last)), n), int(bucket)
		}
		dst = append(dst, 0)
		dst[head] |= hasHistogram
	}
	return dst
}

func (f *frame) snapshot() metrics.Snapshot {
	cells, packed := make([]series.Cell, len(f.ids)), unpacker{rest: f.cells}
	for i := range cells {
		cells[i] = packed.cell()
	}
	return metrics.Snapshot(series.NewSet(f.ids, cells, f.start, f.end))
}

type unpacker struct {
	rest []byte
	// These are used again for each histogram.
	uppers []time.Duration
	counts []uint64
}

func (u *unpacker) next() uint64 {
	value, n := binary.Uvarint(u.rest)
	u.rest = u.rest[n:]
	return value
}

func (u *unpacker) cell() (cell series.Cell) {
	has := u.next()
	if has&hasTotal != 0 {
		cell.Total = wide.FromVarint(u.next)
	}
	if has&hasGauge != 0 {
		cell.Gauge = math.Float64frombits(bits.ReverseBytes64(u.next()))
	}
	if has&hasHistogram != 0 {
		sum, bucket := wide.FromVarint(u.next), -1
		u.uppers, u.counts = u.uppers[:0], u.counts[:0]
		for distance := u.next(); distance > 0; distance = u.next() {
			bucket += int(distance)
			u.uppers, u.counts = append(u.uppers, hist.Bucket(bucket).Upper()), append(u.counts, u.next())
		}
		cell.Histogram, _ = hist.Restore(u.uppers, u.counts, sum, nil) // These parts came from a valid one.
	}
	return cell
}
