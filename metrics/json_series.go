package metrics

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
)

// seriesJSON has exactly one of the fields after Labels. Times are whole
// nanoseconds, so that takes add up without rounding.
type seriesJSON struct {
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
	Total     *wide.Uint        `json:"total,omitempty"`
	TotalNS   *wide.Uint        `json:"total_ns,omitempty"`
	Gauge     *float64          `json:"gauge,omitempty"`
	Histogram *histogramJSON    `json:"histogram,omitempty"`
}

// histogramJSON names each bucket by its bound, so that it outlives a change of buckets.
type histogramJSON struct {
	Sum       wide.Uint       `json:"sum_ns"`
	Uppers    []time.Duration `json:"le_ns,omitempty"`
	Counts    []uint64        `json:"counts,omitempty"`
	Exemplars []exemplarJSON  `json:"exemplars,omitempty"`
}

type exemplarJSON struct {
	Value   time.Duration `json:"value_ns"`
	Time    time.Time     `json:"time"`
	TraceID string        `json:"trace_id"`
	SpanID  string        `json:"span_id"`
}

func encodeSeries(id series.ID, cell *series.Cell) seriesJSON {
	m := Metric(id.Metric)
	out := seriesJSON{Name: m.String(), Labels: maps.Collect(ID{m, id.Tier, id.Variant}.Labels())}
	switch kind := m.row().Kind; {
	case kind == KindGauge:
		out.Gauge = &cell.Gauge
	case kind == KindHistogram:
		out.Histogram = encodeHistogram(cell.Histogram)
	case m.countsTime():
		out.TotalNS = &cell.Total
	default:
		out.Total = &cell.Total
	}
	return out
}

func encodeHistogram(h *hist.Frozen) *histogramJSON {
	out := &histogramJSON{Sum: h.Sum()}
	for bucket, n := range h.Buckets() {
		out.Uppers, out.Counts = append(out.Uppers, bucket.Upper()), append(out.Counts, n)
	}
	for e := range (Histogram{h}).Exemplars() {
		out.Exemplars = append(out.Exemplars, exemplarJSON{e.Value, e.Time.UTC(), hex.EncodeToString(e.TraceID[:]), hex.EncodeToString(e.SpanID[:])})
	}
	return out
}

func (in seriesJSON) addTo(found map[series.ID]series.Cell, m Metric) error {
	row := m.row()
	names := row.LabelNames()
	unfit := func(name string) bool { return in.Labels[name] == "" || len(in.Labels[name]) > maxLabelBytes }
	if len(in.Labels) != len(names) || slices.ContainsFunc(names, unfit) {
		return fmt.Errorf("its labels must be exactly %q, with values of 1 to %d bytes", names, maxLabelBytes)
	}
	id := series.ID{Metric: uint8(m), Tier: in.Labels[TierLabel], Variant: in.Labels[row.Label]}
	if _, repeated := found[id]; repeated {
		return errors.New("it appears twice with the same labels")
	}
	cell, err := in.cell(m)
	found[id] = cell
	return err
}

func (in seriesJSON) cell(m Metric) (cell series.Cell, err error) {
	values := 0
	for _, present := range []bool{in.Total != nil, in.TotalNS != nil, in.Gauge != nil, in.Histogram != nil} {
		if present {
			values++
		}
	}
	switch kind := m.row().Kind; {
	case values != 1:
		err = errors.New(`it needs exactly one of "total", "total_ns", "gauge" and "histogram"`)
	case kind == KindGauge && in.Gauge != nil:
		if cell.Gauge = *in.Gauge; cell.Gauge < 0 {
			err = errors.New("the gauge is negative")
		}
	case kind == KindHistogram && in.Histogram != nil:
		cell.Histogram, err = in.Histogram.decode()
	case kind == KindCounter && m.countsTime() && in.TotalNS != nil:
		cell.Total = *in.TotalNS
	case kind == KindCounter && !m.countsTime() && in.Total != nil:
		cell.Total = *in.Total
	default:
		err = fmt.Errorf("its value does not fit a %s in %s", kind, m.row().Unit)
	}
	return cell, err
}

func (in *histogramJSON) decode() (*hist.Frozen, error) {
	exemplars := make([]hist.Exemplar, len(in.Exemplars))
	for i, e := range in.Exemplars {
		out := &exemplars[i]
		out.Value = e.Value
		if !e.Time.IsZero() {
			out.UnixNano = e.Time.UnixNano()
		}
		if e.Value < 0 || !series.Storable(e.Time) || !decodeHex(out.TraceID[:], e.TraceID) || !decodeHex(out.SpanID[:], e.SpanID) {
			return nil, fmt.Errorf("exemplar %d has a bad value, time, trace id or span id", i+1)
		}
	}
	return hist.Restore(in.Uppers, in.Counts, in.Sum, exemplars)
}

func decodeHex(dst []byte, text string) bool {
	decoded, err := hex.DecodeString(text)
	copy(dst, decoded)
	return err == nil && len(decoded) == len(dst)
}
