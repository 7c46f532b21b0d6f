package metrics_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tierstat/tierstat/metrics"
)

const emptyReport = `{"version":1,"time":"2027-01-01T00:00:00Z","elapsed_ns":0,"delta":{"version":1,"series":[]}}`

func storedReports(t require.TestingT) string {
	data, err := os.ReadFile("testdata/report-v1.jsonl")
	require.NoError(t, err)
	return string(data)
}

func allReports(r io.Reader) (reports []metrics.Report, errs []error) {
	for report, err := range metrics.ReadReports(r) {
		if err != nil {
			errs = append(errs, err)
		} else {
			reports = append(reports, report)
		}
	}
	return reports, errs
}

func TestAStoredVersion1ReportOpens(t *testing.T) {
	reports, errs := allReports(strings.NewReader(storedReports(t)))
	require.Empty(t, errs)
	require.Len(t, reports, 2)
	require.Equal(t, time.Date(2027, 1, 1, 12, 0, 20, 0, time.UTC), reports[1].Time)
	require.Equal(t, 20*time.Second, reports[1].Elapsed)
	require.Equal(t, map[string]string{"engine": "0", "run": "café"}, reports[1].Metadata)
	total := reports[0].Delta.Plus(reports[1].Delta)
	require.Equal(t, 0.8, total.Tier(0).HitRate())
	require.Equal(t, time.Millisecond, total.Tier(0).SyncDelay.Mean())
	require.Equal(t, 0.25, total.Value(metrics.ReadTime))
	require.Equal(t, 2.0, total.Value(metrics.ActivePromotions))
}

func TestReportsReadTheSameHoweverTheyWereSaved(t *testing.T) {
	clean := storedReports(t)
	want, _ := allReports(strings.NewReader(clean))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n\n"),
		"no final newline": strings.TrimSpace(clean),
	} {
		got, errs := allReports(iotest.OneByteReader(strings.NewReader(text)))
		require.Empty(t, errs, name)
		require.Equal(t, want, got, name)
	}
}

func TestAReportCutAnywhereYieldsItsWholeRecords(t *testing.T) {
	text := emptyReport + "\n" + strings.SplitAfter(storedReports(t), "\n")[0]
	for cut := len(emptyReport) + 2; cut < len(text)-1; cut++ {
		reports, errs := allReports(strings.NewReader(text[:cut]))
		require.Len(t, reports, 1)
		require.Len(t, errs, 1)
		require.ErrorContains(t, errs[0], "line 2: it is cut off")
	}
}

func TestABadReportIsNamedAndItsNeighboursAreRead(t *testing.T) {
	change := func(from, to string) string { return strings.Replace(emptyReport, from, to, 1) }
	for _, c := range [][2]string{
		{`{"version":2,"time":[],"delta":7}`, "format version 2 is newer"},
		{change(`{"version":1,"series"`, `{"version":3,"series"`), `"delta": format version 3 is newer`},
		{change(`"version":1,`, ""), `"version" is missing`},
		{change(`:0,`, `:"soon",`), `"elapsed_ns" cannot hold a JSON string`},
		{change(`:0,`, `:-1,`), `"elapsed_ns" is missing or negative`},
		{change(`:0,`, `:null,`), `"elapsed_ns" is missing or negative`},
		{change(`01T`, `01 `), `"time" is "2027-01-01 00:00:00Z"; it must look like`},
		{change(`2027`, `9999`), "1970 to 2261"},
		{`{"version":1,"series":[]}`, `"delta" is missing`},
		{`{"version":1,"delta":null}`, `"delta" is missing`},
		{`[1]`, "a JSON array, not an object"},
		{`null`, `"version" is missing`},
		{"\x00\x00\x00", "cut off"},
		{emptyReport + emptyReport, "not one JSON value"},
		{strings.Repeat("x", 18<<20), "limit of 17 MiB"},
	} {
		reports, errs := allReports(strings.NewReader(emptyReport + "\n\n" + c[0] + "\n" + emptyReport))
		require.Len(t, reports, 2, c[1])
		require.Len(t, errs, 1, c[1])
		require.ErrorContains(t, errs[0], "line 3: ")
		require.ErrorContains(t, errs[0], c[1])
	}
}

type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestAnEndlessReportIsRefusedAtTheLimit(t *testing.T) {
	var first error
	for _, first = range metrics.ReadReports(endlessLine{}) {
		break
	}
	require.ErrorContains(t, first, "limit of 17 MiB")
}

func TestAReportTooLongToReadIsNotWritten(t *testing.T) {
	var out bytes.Buffer
	report := metrics.Report{Metadata: map[string]string{"notes": strings.Repeat("x", 17<<20)}}
	require.ErrorContains(t, metrics.NewJSONLinesSink(&out).Store(t.Context(), report), "limit of 17 MiB")
	require.Zero(t, out.Len())
}

func TestAFailedReadEndsTheReports(t *testing.T) {
	failure := errors.New("I/O error")
	reports, errs := allReports(io.MultiReader(strings.NewReader(emptyReport+"\n{"), iotest.ErrReader(failure)))
	require.Len(t, reports, 1)
	require.Len(t, errs, 1)
	require.ErrorIs(t, errs[0], failure)
	require.NotErrorAs(t, errs[0], new(metrics.LineError))

	_, errs = allReports(nil)
	require.Len(t, errs, 1)
}

func FuzzReadReports(f *testing.F) {
	f.Add(storedReports(f))
	f.Add("\ufeff" + emptyReport + "\r\n" + emptyReport[:40])
	f.Fuzz(func(t *testing.T, text string) {
		reports, errs := allReports(strings.NewReader(text))
		for _, err := range errs {
			require.ErrorAs(t, err, new(metrics.LineError))
		}
		for _, report := range reports {
			written, err := json.Marshal(report)
			require.NoError(t, err)
			var again metrics.Report
			require.NoError(t, json.Unmarshal(written, &again))
			rewritten, err := json.Marshal(again)
			require.NoError(t, err)
			require.Equal(t, string(written), string(rewritten))
		}
		if !strings.HasPrefix(text, "\xff\xfe") && !strings.HasPrefix(text, "\xfe\xff") {
			longer, _ := allReports(strings.NewReader(text + "\n" + emptyReport))
			require.Len(t, longer, len(reports)+1, "what came before spoiled an appended report")
		}
	})
}
