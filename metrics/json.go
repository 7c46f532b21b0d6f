package metrics

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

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
	maxSeries        = 1 << 15
	maxSeriesBytes   = 256 << 10
	maxLabelBytes    = 256
)

// snapshotJSON is read with its series still as text, so that they can be
// checked one at a time.
type snapshotJSON[List []seriesJSON | json.RawMessage] struct {
	Version int       `json:"version"`
	Start   time.Time `json:"start,omitzero"`
	End     time.Time `json:"end,omitzero"`
	Series  List      `json:"series"`
}

// MarshalJSON writes the snapshot without loss, under a format version.
func (s Snapshot) MarshalJSON() ([]byte, error) { return json.Marshal(s.toJSON()) }

func (s Snapshot) toJSON() snapshotJSON[[]seriesJSON] {
	ids, cells := s.set().IDs(), s.set().Cells()
	list := make([]seriesJSON, len(ids))
	for i, id := range ids {
		list[i] = encodeSeries(id, &cells[i])
	}
	return snapshotJSON[[]seriesJSON]{formatVersion, s.Start().UTC(), s.End().UTC(), list}
}

// UnmarshalJSON reads what MarshalJSON wrote in any release with this format
// version or an earlier one. It leaves out the series that it does not know, and
// counts them in [UnknownSeries]. It refuses a newer format, a wrong shape, and
// more than 16 MiB or 32,768 series, and then leaves s as it was.
func (s *Snapshot) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil // By the convention of encoding/json, null changes nothing.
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
	var in snapshotJSON[json.RawMessage]
	if err := unmarshalVersioned(data, &in, formatVersion); err != nil {
		return series.Set{}, err
	}
	if !series.Storable(in.Start) || !series.Storable(in.End) || in.End.Before(in.Start) {
		return series.Set{}, errors.New(`"start" and "end" must be in order, and within the years 1970 to 2261`)
	}
	cells, err := decodeSeriesList(in.Series)
	return series.Collect(cells, in.Start, in.End), err
}

func (in *snapshotJSON[List]) version() int { return in.Version }

// unmarshalVersioned decodes an object of a format version from 1 to known.
func unmarshalVersioned(data []byte, into interface{ version() int }, known int) error {
	err := json.Unmarshal(data, into)
	if err == nil && into.version() >= 1 && into.version() <= known {
		return nil
	}
	// A newer format may have any shape, so its version is the better message.
	var header struct{ Version int }
	var shape *json.UnmarshalTypeError
	switch {
	case json.Unmarshal(data, &header) == nil && header.Version > known:
		return newerFormat(header.Version, known)
	case errors.As(err, new(*json.SyntaxError)):
		return fmt.Errorf("it is cut off, or is not one JSON value: %w", err)
	case errors.As(err, &shape) && shape.Field == "":
		return fmt.Errorf("it is a JSON %s, not an object", shape.Value)
	case shape != nil:
		return fmt.Errorf("%.80q cannot hold a JSON %.80s", shape.Field, shape.Value)
	}
	return cmp.Or(err, errNoVersion)
}

// decodeSeriesList reads only so much text for each series, so that rubbish is
// refused before it fills memory.
func decodeSeriesList(list []byte) (map[series.ID]series.Cell, error) {
	text := &io.LimitedReader{R: bytes.NewReader(list), N: maxSeriesBytes}
	decoder := json.NewDecoder(text)
	if token, _ := decoder.Token(); token != json.Delim('[') {
		return nil, errors.New(`"series" is missing or not an array`)
	}
	cells, unknown := map[series.ID]series.Cell{}, uint64(0)
	for position := 1; decoder.More(); position++ {
		if position > maxSeries {
			return nil, fmt.Errorf("it has more than the limit of %d series", maxSeries)
		}
		var in seriesJSON
		from := decoder.InputOffset()
		err := decoder.Decode(&in)
		if err != nil && in.Name == "" {
			in.Name = nameIn(list[from:decoder.InputOffset()])
		}
		m, known := byName[in.Name]
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
			err = fmt.Errorf("it is past the limit of %d KiB", maxSeriesBytes>>10)
		case in.Name == "":
			err = cmp.Or(err, errors.New("it has no name"))
		case !known:
			unknown, err = unknown+1, nil // Its value may have a shape of its own too.
		case err == nil:
			err = in.addTo(cells, m)
		}
		if err != nil {
			return nil, fmt.Errorf("series %d (%.80q): %w", position, in.Name, err)
		}
		text.N = maxSeriesBytes
	}
	if _, err := decoder.Token(); err != nil {
		return nil, fmt.Errorf("a series is past the limit of %d KiB", maxSeriesBytes>>10)
	}
	if id := (series.ID{Metric: uint8(UnknownSeries)}); unknown > 0 {
		cells[id] = cells[id].Plus(series.Cell{Total: wide.From(unknown)})
	}
	return cells, nil
}

// nameIn returns the name of a series whose other fields could not be decoded.
func nameIn(item []byte) string {
	var named struct{ Name string }
	_ = json.Unmarshal(bytes.TrimLeft(item, ", \t\r\n"), &named) // Without a name, the first error stands.
	return named.Name
}
