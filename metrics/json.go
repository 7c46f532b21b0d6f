package metrics

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
)

const formatVersion = 1

// The limits are above the largest snapshot that a tracker can make.
const (
	maxSnapshotBytes = 16 << 20
	maxSeries        = 1 << 14
	maxLabelBytes    = 256
)

type snapshotJSON[Series []seriesJSON | json.RawMessage] struct {
	Version int       `json:"version"`
	Start   time.Time `json:"start,omitzero"`
	End     time.Time `json:"end,omitzero"`
	Series  Series    `json:"series"`
}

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

// MarshalJSON writes the snapshot without loss, under a format version.
func (s Snapshot) MarshalJSON() ([]byte, error) {
	ids, cells := s.set().IDs(), s.set().Cells()
	out := snapshotJSON[[]seriesJSON]{formatVersion, s.Start().UTC(), s.End().UTC(), make([]seriesJSON, len(ids))}
	for i, id := range ids {
		m, cell, encoded := Metric(id.Metric), &cells[i], &out.Series[i]
		encoded.Name, encoded.Labels = m.String(), maps.Collect(ID{m, id.Tier, id.Variant}.Labels())
		switch kind := m.row().Kind; {
		case kind == KindGauge:
			encoded.Gauge = &cell.Gauge
		case kind == KindHistogram:
			encoded.Histogram = encodeHistogram(Histogram{cell.Histogram})
		case m.countsTime():
			encoded.TotalNS = &cell.Total
		default:
			encoded.Total = &cell.Total
		}
	}
	return json.Marshal(out)
}

func encodeHistogram(h Histogram) *histogramJSON {
	out := &histogramJSON{Sum: h.fine.Sum()}
	for bucket, n := range h.fine.Buckets() {
		out.Uppers, out.Counts = append(out.Uppers, bucket.Upper()), append(out.Counts, n)
	}
	for e := range h.Exemplars() {
		out.Exemplars = append(out.Exemplars, exemplarJSON{e.Value, e.Time.UTC(), hex.EncodeToString(e.TraceID[:]), hex.EncodeToString(e.SpanID[:])})
	}
	return out
}

// UnmarshalJSON reads what MarshalJSON wrote, in this release or an earlier
// one. It refuses a newer format, a wrong shape, and more than 16 MiB or 16,384
// series, and then leaves s as it was.
func (s *Snapshot) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil // as encoding/json asks
	}
	set, err := decodeSet(data)
	if err != nil {
		return fmt.Errorf("tierstat snapshot: %w", err)
	}
	*s = Snapshot(set)
	return nil
}

func decodeSet(data []byte) (series.Set, error) {
	if len(data) > maxSnapshotBytes {
		return series.Set{}, fmt.Errorf("%d bytes is past the limit of %d MiB", len(data), maxSnapshotBytes>>20)
	}
	var in snapshotJSON[json.RawMessage]
	err := json.Unmarshal(data, &in)
	switch {
	case in.Version > formatVersion:
		return series.Set{}, fmt.Errorf("format version %d is newer than this release reads (%d); upgrade tierstat", in.Version, formatVersion)
	case err != nil:
		return series.Set{}, err
	case in.Version < 1:
		return series.Set{}, errors.New(`"version" is missing or below 1`)
	case !storable(in.Start) || !storable(in.End) || in.End.Before(in.Start):
		return series.Set{}, errors.New(`"start" and "end" must be in order, and within the years 1970 to 2261`)
	}
	found, err := decodeSeriesList(in.Series)
	if err != nil {
		return series.Set{}, err
	}
	ids := slices.SortedFunc(maps.Keys(found), series.Compare)
	var cells []series.Cell
	for _, id := range ids {
		cells = append(cells, found[id])
	}
	return series.NewSet(ids, cells, unixNano(in.Start), unixNano(in.End)), nil
}

// decodeSeriesList takes one series at a time, so that a long list of rubbish
// is refused before it fills memory.
func decodeSeriesList(list json.RawMessage) (map[series.ID]series.Cell, error) {
	decoder := json.NewDecoder(bytes.NewReader(list))
	if token, _ := decoder.Token(); token != json.Delim('[') {
		return nil, errors.New(`"series" is missing or not an array`)
	}
	found := map[series.ID]series.Cell{}
	for decoder.More() {
		if len(found) == maxSeries {
			return nil, fmt.Errorf("more than the limit of %d series", maxSeries)
		}
		var in seriesJSON
		err := decoder.Decode(&in)
		if err == nil {
			err = in.addTo(found)
		}
		if err != nil {
			return nil, fmt.Errorf("series %d (%.80q): %w", len(found)+1, in.Name, err)
		}
	}
	return found, nil
}

func (in seriesJSON) addTo(found map[series.ID]series.Cell) error {
	index := slices.IndexFunc(catalog, func(d Description) bool { return d.Name == in.Name })
	if index < 0 {
		return errors.New("no such metric; if a newer release wrote it, upgrade tierstat")
	}
	m, row := Metric(index), &catalog[index]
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
		out.Value, out.UnixNano = e.Value, unixNano(e.Time)
		if e.Value < 0 || !storable(e.Time) || !decodeHex(out.TraceID[:], e.TraceID) || !decodeHex(out.SpanID[:], e.SpanID) {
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

// storable reports whether t is absent or fits in Unix nanoseconds.
func storable(t time.Time) bool { return t.IsZero() || t.Unix() >= 0 && t.UTC().Year() <= 2261 }

func unixNano(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}
