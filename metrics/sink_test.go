package metrics_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/metrics"
)

// fillingDisk keeps the first so many bytes of each write.
type fillingDisk struct {
	bytes.Buffer
	room func(size int) int
}

func (d *fillingDisk) Write(p []byte) (int, error) {
	n, _ := d.Buffer.Write(p[:d.room(len(p))])
	if n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func sumReports(t require.TestingT, r io.Reader) (total metrics.Snapshot, brokenLines []int) {
	for report, err := range metrics.ReadReports(r) {
		if err != nil {
			var broken metrics.LineError
			require.ErrorAs(t, err, &broken)
			brokenLines = append(brokenLines, broken.Line)
		}
		total = total.Plus(report.Delta)
	}
	return total, brokenLines
}

func requireReportFile(t *testing.T, path string, hits int, brokenLines ...int) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	total, broken := sumReports(t, bytes.NewReader(data))
	requireReportedHits(t, hits, total)
	require.Equal(t, brokenLines, broken)
}

func reportToFile(t *testing.T, path string) reported {
	sink, err := metrics.NewFileSink(path)
	require.NoError(t, err)
	return reportTo(t, sink, metrics.ReporterOptions{Interval: time.Hour})
}

func TestAWriteThatStopsAnywhereNeitherLosesNorDoublesACount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var disk fillingDisk
		r, hits := reportTo(t, metrics.NewJSONLinesSink(&disk), metrics.ReporterOptions{Interval: time.Hour}), 0
		// Negative cuts count from the end: -1 is all of it, -2 lacks only the newline.
		for _, cut := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 2, 500, -3, -2, -1}), 1, 5).Draw(t, "cuts") {
			disk.room = func(size int) int { return (cut + size + 1) % (size + 1) }
			r.hit(1)
			hits++
			if err := r.Flush(t.Context()); cut == -1 || cut == -2 {
				require.NoError(t, err)
				total, _ := sumReports(t, bytes.NewReader(disk.Bytes()))
				requireReportedHits(t, hits, total)
			} else {
				require.ErrorIs(t, err, syscall.ENOSPC)
			}
		}
		disk.room = func(size int) int { return size }
		require.NoError(t, r.Close(t.Context()))
		total, _ := sumReports(t, &disk)
		requireReportedHits(t, hits, total)
	})
}

func TestAWriterThatPanicsMidLineSpoilsNoLaterReport(t *testing.T) {
	var disk fillingDisk
	disk.room = func(int) int { disk.WriteString(`{"vers`); panic("bug") }
	r := reportTo(t, metrics.NewJSONLinesSink(&disk), metrics.ReporterOptions{Interval: time.Hour})
	r.hit(2)
	require.Error(t, r.Flush(t.Context()))
	disk.room = func(size int) int { return size }
	require.NoError(t, r.Close(t.Context()))
	total, broken := sumReports(t, &disk)
	requireReportedHits(t, 2, total)
	require.Equal(t, []int{1}, broken)
}

func TestAppendingAfterACrashSpoilsNoReport(t *testing.T) {
	for lost, want := range map[int64]struct {
		hits   int
		broken []int
	}{0: {11, nil}, 1: {11, nil}, 2: {1, []int{2}}, 1000: {1, []int{2}}} {
		path := filepath.Join(t.TempDir(), "report.jsonl")
		crashed := reportToFile(t, path)
		crashed.hit(1)
		require.NoError(t, crashed.Flush(t.Context()))
		crashed.hit(10)
		require.NoError(t, crashed.Close(t.Context()))
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(path, info.Size()-lost))
		requireReportFile(t, path, want.hits, want.broken...)

		restarted := reportToFile(t, path)
		restarted.hit(100)
		require.NoError(t, restarted.Close(t.Context()))
		requireReportFile(t, path, want.hits+100, want.broken...)
	}
}

func TestAReportFileCanBeRotated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.jsonl")
	r := reportToFile(t, path)
	r.hit(1)
	require.NoError(t, r.Flush(t.Context()))
	require.NoError(t, os.Rename(path, path+".1"))
	r.hit(2)
	require.NoError(t, r.Close(t.Context()))
	requireReportFile(t, path+".1", 1)
	requireReportFile(t, path, 2)
}

func TestReportersShareAFileSink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.jsonl")
	sink, err := metrics.NewFileSink(path)
	require.NoError(t, err)
	var engines sync.WaitGroup
	for range 4 {
		r := reportTo(t, sink, metrics.ReporterOptions{})
		engines.Go(func() {
			for range 5 {
				r.hit(1)
				assert.NoError(t, r.Flush(t.Context()))
			}
			assert.NoError(t, r.Close(t.Context()))
		})
	}
	engines.Wait()
	requireReportFile(t, path, 20)
}

func TestNewFileSinkRefusesAPathThatItCannotWrite(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing", "report.jsonl")} {
		_, err := metrics.NewFileSink(path)
		require.ErrorContains(t, err, path)
	}
}

func TestSlogSinkLogsWhatIsNotZeroAndOwesWhatFails(t *testing.T) {
	disk := fillingDisk{room: func(int) int { return 0 }}
	sink := metrics.NewSlogSink(slog.New(slog.NewJSONHandler(&disk, nil)), slog.LevelWarn)
	r := reportTo(t, sink, metrics.ReporterOptions{Interval: time.Hour, Metadata: map[string]string{"run": "a\nb"}})
	r.hit(4)
	r.StartCascade(1, 2).Finish(jobs.Result{TransferTime: time.Second / 2})
	require.ErrorIs(t, r.Flush(t.Context()), syscall.ENOSPC)
	disk.room = func(size int) int { return size }
	require.NoError(t, r.Close(t.Context()))

	var record struct {
		Level    string
		Metadata map[string]string
		Delta    map[string]any
	}
	require.NoError(t, json.Unmarshal(disk.Bytes(), &record))
	require.Equal(t, "WARN", record.Level)
	require.Equal(t, map[string]string{"run": "a\nb"}, record.Metadata)
	const delay = "lookup_sync_delay_seconds.0:primary"
	require.InDeltaMapValues(t, map[string]any{"count": 4, "sum": 0.004, "p50": 0.001, "p99": 0.001}, record.Delta[delay], 0.00005)
	delete(record.Delta, delay)
	require.Equal(t, map[string]any{
		"chunk_queries_total.0:primary": 4.0, "chunk_hits_total.0:primary": 4.0,
		"write_bytes_total.1:fs": 2097152.0, "write_time_total.1:fs": 0.5,
	}, record.Delta)
}

func TestSlogSinkHeedsTheLoggersLevel(t *testing.T) {
	var log bytes.Buffer
	require.NoError(t, metrics.NewSlogSink(slog.New(slog.NewTextHandler(&log, nil)), slog.LevelDebug).Store(t.Context(), metrics.Report{}))
	require.Empty(t, log.String())
}
