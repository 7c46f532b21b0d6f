package metrics_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
)

func TestAStoredVersion1SnapshotOpensWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/snapshot-v1.json")
	require.NoError(t, err)
	var s metrics.Snapshot
	require.NoError(t, json.Unmarshal(data, &s))
	fs := s.Tier(1)
	require.Equal(t, []uint64{2, 2, 2 << 20, 1}, []uint64{fs.Queries, fs.Hits, fs.Promotions.Bytes, fs.ChunksWasted})
	require.InDelta(t, 0.03, fs.Promotions.TransferSeconds, 0)
	require.Equal(t, 20*time.Millisecond, fs.PromotionLatency.Mean())
	require.InDelta(t, 0.75, s.Tier(2).Cascades.PrimaryUsage, 0)
	require.Equal(t, metrics.CapacityPoint{Chunks: 8, HitRate: 0.5, LowerBound: true}, s.CapacityCurve()[3])
	require.Equal(t, s.CapacityCurve(), s.Plus(s).Minus(s).CapacityCurve())
	_, known := s.HitRate()
	require.False(t, known)
	again, err := json.Marshal(s)
	require.NoError(t, err)
	require.JSONEq(t, string(data), string(again))
}

func TestSnapshotsRoundTripThroughJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, want := range []metrics.Snapshot{{}, eventfulSnapshot(t)} {
			data, err := json.Marshal(want)
			require.NoError(t, err)
			got := trackerWith(t).Stats()
			require.NoError(t, json.Unmarshal(data, &got))
			require.Equal(t, want, got)
		}
	})
}

func listing(series ...string) string {
	return `{"version":1,"series":[` + strings.Join(series, ",") + `]}`
}

func tierSeries(m metrics.Metric, value string) string {
	return fmt.Sprintf(`{"name":%q,"labels":{"tier":"1:fs"},%s}`, m, value)
}

func histogramListing(fields string) string {
	return listing(tierSeries(metrics.LookupSyncDelay, `"histogram":{`+fields+`}`))
}

var refusedSnapshots = []struct{ text, want string }{
	{`{"version":2,"start":5,"series":{"new":"shape"}}`, "version 2 is newer"},
	{`{}`, `"version" is missing`},
	{`[1]`, "not an object"},
	{`{"version":1}`, `"series" is missing`},
	{`{"version":1,"start":"2027-01-02T00:00:00Z","end":"2027-01-01T00:00:00Z","series":[]}`, "must be in order"},
	{`{"version":1,"end":"9999-01-01T00:00:00Z","series":[]}`, "within the years"},
	{listing(`{"gauge":1}`), `series 1 (""): it has no name`},
	{listing(`{"name":"tierstat_misuse_total","total":1}`), `labels must be exactly ["kind"]`},
	{listing(`{"name":"tierstat_misuse_total","labels":{"le":"1"},"total":1}`), "labels must be exactly"},
	{listing(tierSeries(metrics.ChunkHits, `"total":1`), tierSeries(metrics.ChunkHits, `"total":2`)), "appears twice"},
	{listing(tierSeries(metrics.ChunkHits, `"total":-1`)), "-1 is not an integer from 0"},
	{listing(tierSeries(metrics.ChunkHits, `"total":1.5`)), "1.5 is not an integer"},
	{listing(tierSeries(metrics.ChunkHits, `"total":340282366920938463463374607431768211456`)), "is not an integer"},
	{listing(tierSeries(metrics.ChunkHits, `"total":null`)), "exactly one of"},
	{listing(tierSeries(metrics.ChunkHits, `"gauge":1`)), "does not fit a counter"},
	{listing(tierSeries(metrics.ReadTime, `"total":1`)), "does not fit a counter in s"},
	{listing(tierSeries(metrics.ActiveCascades, `"gauge":-1`)), "negative"},
	{histogramListing(`"le_ns":[1],"counts":[]`), "differ in length"},
	{histogramListing(`"le_ns":[-1],"counts":[1]`), "negative"},
	{histogramListing(`"le_ns":[1,2],"counts":[9223372036854775807,1]`), "more than 2^63-1"},
	{histogramListing(`"sum_ns":5`), "no observations"},
	{histogramListing(`"le_ns":[1],"counts":[1],"exemplars":[{"trace_id":"xyz"}]`), "exemplar 1"},
}

func TestTheDecoderNamesWhatItRefuses(t *testing.T) {
	kept := trackerWith(t).Stats()
	for _, c := range refusedSnapshots {
		s := kept
		require.ErrorContains(t, json.Unmarshal([]byte(c.text), &s), c.want, c.text)
		require.Equal(t, kept, s)
	}
}

func TestTheDecodersRefuseTrailingTextAndNilWhenCalledDirectly(t *testing.T) {
	require.NoError(t, new(metrics.Snapshot).UnmarshalJSON([]byte(listing()+"\r\n")))
	require.ErrorContains(t, new(metrics.Snapshot).UnmarshalJSON([]byte(listing()+listing())), "not one JSON value")
	require.ErrorContains(t, (*metrics.Snapshot)(nil).UnmarshalJSON([]byte(listing())), "nil pointer")
	require.ErrorContains(t, (*metrics.Report)(nil).UnmarshalJSON([]byte(emptyReport)), "nil pointer")
}

func TestTheDecoderRefusesWhatIsPastItsLimits(t *testing.T) {
	var s metrics.Snapshot
	require.ErrorContains(t, s.UnmarshalJSON(make([]byte, 16<<20+1)), "limit of 16 MiB")
	many := make([]string, 1<<15+1)
	for i := range many {
		many[i] = fmt.Sprintf(`{"name":"tierstat_misuse_total","labels":{"kind":"%d"},"total":0}`, i)
	}
	require.ErrorContains(t, s.UnmarshalJSON([]byte(listing(many...))), "limit of 32768 series")
}

func TestSixteenMiBOfRubbishIsRefusedInLittleMemory(t *testing.T) {
	for _, field := range []string{`"exemplars":[` + strings.Repeat("{},", 5<<20) + "{}]", `"le_ns":[` + strings.Repeat("0,", 7<<20) + "0]"} {
		data := []byte(histogramListing(field))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.ErrorContains(t, new(metrics.Snapshot).UnmarshalJSON(data), "limit of 256 KiB")
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(200<<20))
	}
}

func TestUnknownSeriesAreLeftOutAndCounted(t *testing.T) {
	var s metrics.Snapshot
	require.NoError(t, json.Unmarshal([]byte(listing(`{"name":"up","gauge":1}`, `{"total":{"new":"shape"},"name":"later","labels":[1]}`,
		`{"name":"tierstat_unknown_series_total","total":3}`, tierSeries(metrics.ChunkHits, `"total":7`))), &s))
	require.Equal(t, []float64{7, 5}, []float64{s.Value(metrics.ChunkHits), s.Value(metrics.UnknownSeries)})
	require.Regexp(t, "unknown series +5 left out", s.String())
}

func FuzzAnAcceptedSnapshotScrapesCleanly(f *testing.F) {
	for _, c := range refusedSnapshots {
		f.Add(c.text)
	}
	f.Add(listing(tierSeries(metrics.ChunkQueries, `"total":18446744073709551616`), tierSeries(metrics.ReadTime, `"total_ns":7`), tierSeries(metrics.ActiveCascades, `"gauge":1e308`)))
	f.Add(listing(`{"name":"tierstat_requested_chunks_total","total":3}`, `{"name":"tierstat_capacity_misses_total","labels":{"chunks":"8"},"total":9}`))
	f.Add(histogramListing(`"sum_ns":9,"le_ns":[0,70,9223372036854775807],"counts":[1,2,4611686018427387904],` +
		`"exemplars":[{"value_ns":5000000000,"time":"2027-01-01T00:00:00Z","trace_id":"0123456789abcdef0123456789abcdef","span_id":"0123456789abcdef"}]`))
	f.Fuzz(func(t *testing.T, text string) {
		var s, again metrics.Snapshot
		if json.Unmarshal([]byte(text), &s) != nil {
			return
		}
		data, err := json.Marshal(s)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &again))
		require.Equal(t, s, again)

		var total metrics.Accumulator
		for range 3 {
			total.Add(s)
		}
		require.NotEmpty(t, total.Stats().Minus(s).String())
		registry := prometheus.NewPedanticRegistry()
		require.NoError(t, registry.Register(prom.NewCollector(&total, prom.Options{NativeHistograms: true})))
		families, err := registry.Gather()
		require.NoError(t, err)
		for _, format := range []expfmt.FormatType{expfmt.TypeOpenMetrics, expfmt.TypeTextPlain, expfmt.TypeProtoDelim} {
			for _, family := range families {
				require.NoError(t, expfmt.NewEncoder(io.Discard, expfmt.NewFormat(format)).Encode(family))
			}
		}
	})
}
