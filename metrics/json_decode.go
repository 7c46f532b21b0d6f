package metrics

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
)

const formatVersion = 1

var errNoVersion = errors.New(`"version" is missing or below 1`)

func newerFormat(version, known int) error {
	return fmt.Errorf("format version %d is newer than this release reads (%d); upgrade tierstat", version, known)
}

// The limits are above the largest snapshot that a tracker can make.
const (
	maxSnapshotBytes = 16 << 20
	maxSeries        = 1 << 14
	maxLabelBytes    = 256
)

type snapshotJSON struct {
	version    int
	start, end time.Time
	series     map[series.ID]series.Cell
}

// seriesJSON has exactly one of the fields after Labels. Times are whole
// nanoseconds, so that takes add up without rounding.
type seriesJSON struct {
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels"`
	Total     *wide.Uint        `json:"total"`
	TotalNS   *wide.Uint        `json:"total_ns"`
	Gauge     *float64          `json:"gauge"`
	Histogram *histogramJSON    `json:"histogram"`
}

// histogramJSON names each bucket by its bound, so that it outlives a change of buckets.
type histogramJSON struct {
	Sum       wide.Uint       `json:"sum_ns"`
	Uppers    []time.Duration `json:"le_ns"`
	Counts    []uint64        `json:"counts"`
	Exemplars []exemplarJSON  `json:"exemplars"`
}

type exemplarJSON struct {
	Value   time.Duration `json:"value_ns"`
	Time    time.Time     `json:"time"`
	TraceID string        `json:"trace_id"`
	SpanID  string        `json:"span_id"`
}

// UnmarshalJSON reads what MarshalJSON wrote, in this release or an earlier
// one. It refuses a newer format, a wrong shape, and more than 16 MiB or 16,384
// series, and then leaves s as it was.
func (s *Snapshot) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil // as encoding/json asks
	}
	if s == nil {
		return errors.New("tierstat snapshot: decoding into a nil pointer")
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
	var in snapshotJSON
	err := in.decode(json.NewDecoder(bytes.NewReader(data)))
	if err != nil || in.version != formatVersion {
		// A newer format may have any shape, so its version is the better message.
		var header struct{ Version int }
		if json.Unmarshal(data, &header) == nil && header.Version > formatVersion {
			err = newerFormat(header.Version, formatVersion)
		}
		return series.Set{}, cmp.Or(err, errNoVersion)
	}
	if in.series == nil {
		return series.Set{}, errors.New(`"series" is missing`)
	}
	if !storable(in.start) || !storable(in.end) || in.end.Before(in.start) {
		return series.Set{}, errors.New(`"start" and "end" must be in order, and within the years 1970 to 2261`)
	}
	ids := slices.SortedFunc(maps.Keys(in.series), series.Compare)
	var cells []series.Cell
	for _, id := range ids {
		cells = append(cells, in.series[id])
	}
	return series.NewSet(ids, cells, unixNano(in.start), unixNano(in.end)), nil
}

// decode takes one series at a time, so that a long list of rubbish is refused
// before it fills memory.
func (in *snapshotJSON) decode(decoder *json.Decoder) error {
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return errors.New("it is not a JSON object")
	}
	for decoder.More() {
		token, err := decoder.Token()
		switch key, _ := token.(string); strings.ToLower(key) {
		case "version":
			err = decoder.Decode(&in.version)
		case "start":
			err = decoder.Decode(&in.start)
		case "end":
			err = decoder.Decode(&in.end)
		case "series":
			in.series, err = decodeSeriesList(decoder)
		default:
			err = cmp.Or(err, decoder.Decode(new(json.RawMessage)))
		}
		if err != nil {
			return fmt.Errorf("%.40q: %w", token, err)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the JSON object")
	}
	return nil
}

func decodeSeriesList(decoder *json.Decoder) (map[series.ID]series.Cell, error) {
	if token, _ := decoder.Token(); token != json.Delim('[') {
		return nil, errors.New("it is not an array")
	}
	found := map[series.ID]series.Cell{}
	for decoder.More() {
		if len(found) == maxSeries {
			return nil, fmt.Errorf("more than the limit of %d series", maxSeries)
		}
		var in seriesJSON
		position, err := len(found)+1, decoder.Decode(&in)
		if err == nil {
			err = in.addTo(found)
		}
		if err != nil {
			return nil, fmt.Errorf("series %d (%.80q): %w", position, in.Name, err)
		}
	}
	_, err := decoder.Token()
	return found, err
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
