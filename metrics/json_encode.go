package metrics

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// MarshalJSON writes the snapshot without loss, under a format version. Calling
// it directly spares the second pass that json.Marshal makes over the result.
func (s Snapshot) MarshalJSON() ([]byte, error) {
	ids, cells := s.set().IDs(), s.set().Cells()
	out := fmt.Appendf(make([]byte, 0, 256*(1+len(ids))), `{"version":%d`, formatVersion)
	out = appendTime(out, `,"start":`, s.Start())
	out = appendTime(out, `,"end":`, s.End())
	out = append(out, `,"series":[`...)
	quoted := map[string][]byte{} // the few label values recur many times
	for i, id := range ids {
		m, cell := Metric(id.Metric), cells[i]
		out = append(append(out, `{"name":"`...), m.String()...)
		out = append(out, `"`...)
		opening := `,"labels":{"`
		for name, value := range (ID{m, id.Tier, id.Variant}).Labels() {
			if quoted[value] == nil {
				quoted[value], _ = json.Marshal(value) // no string fails
			}
			out = append(append(append(append(out, opening...), name...), `":`...), quoted[value]...)
			opening = `,"`
		}
		if id.Tier != "" || id.Variant != "" {
			out = append(out, '}')
		}
		switch kind := m.row().Kind; {
		case kind == KindGauge:
			out = strconv.AppendFloat(append(out, `,"gauge":`...), cell.Gauge, 'g', -1, 64)
		case kind == KindHistogram:
			out = Histogram{cell.Histogram}.appendJSON(append(out, `,"histogram":`...))
		case m.countsTime():
			out = cell.Total.Append(append(out, `,"total_ns":`...))
		default:
			out = cell.Total.Append(append(out, `,"total":`...))
		}
		out = append(out, "},"...)
	}
	return append(closeList(out), '}'), nil
}

func (h Histogram) appendJSON(out []byte) []byte {
	out = h.fine.Sum().Append(append(out, `{"sum_ns":`...))
	if h.Count() > 0 {
		out = append(out, `,"le_ns":[`...)
		for bucket := range h.fine.Buckets() {
			out = append(strconv.AppendInt(out, int64(bucket.Upper()), 10), ',')
		}
		out = append(closeList(out), `,"counts":[`...)
		for _, n := range h.fine.Buckets() {
			out = append(strconv.AppendUint(out, n, 10), ',')
		}
		out = closeList(out)
	}
	if len(h.fine.Exemplars()) > 0 {
		out = append(out, `,"exemplars":[`...)
		for e := range h.Exemplars() {
			out = appendTime(fmt.Appendf(out, `{"value_ns":%d`, e.Value), `,"time":`, e.Time)
			out = fmt.Appendf(out, `,"trace_id":"%x","span_id":"%x"},`, e.TraceID, e.SpanID)
		}
		out = closeList(out)
	}
	return append(out, '}')
}

func appendTime(out []byte, key string, t time.Time) []byte {
	if t.IsZero() {
		return out
	}
	return t.UTC().AppendFormat(append(out, key...), `"`+time.RFC3339Nano+`"`)
}

// closeList ends a list whose items each end with a comma.
func closeList(out []byte) []byte {
	if out[len(out)-1] == ',' {
		out = out[:len(out)-1]
	}
	return append(out, ']')
}
