package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sampleRun returns a copy of a run stored in format 1, which every later
// release must open. Each edit is a file's name, old text and new text.
func sampleRun(t *testing.T, edits ...[3]string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	for _, edit := range edits {
		text := runFolder(dir).text(t, edit[0])
		require.Contains(t, text, edit[1])
		require.NoError(t, os.WriteFile(filepath.Join(dir, edit[0]), []byte(strings.ReplaceAll(text, edit[1], edit[2])), 0o600))
	}
	return dir
}

func compareRuns(args ...string) (code int, output string) {
	var text strings.Builder
	return command(append([]string{"compare"}, args...), &text, &text), text.String()
}

func TestCompareOpensAStoredRunAndShowsTheChanges(t *testing.T) {
	code, output := compareRuns(sampleRun(t), sampleRun(t,
		[3]string{"stats.jsonl", `"requests":200,`, `"requests":250,`},
		[3]string{"stats.jsonl", `"tag":"sample"`, `"tag":"two\nlines"`},
		[3]string{"stats.jsonl", `"seed":"1"`, `"seed":"2"`},
		[3]string{"stats.jsonl", `"metric":"service"`, `"metric":"other"`},
		[3]string{"stats.jsonl", "\n", "\r\n\r\n"},
		[3]string{"status.json", "{", "\ufeff{"},
	))
	require.Zero(t, code, output)
	assert.Regexp(t, `\ntag +sample +two\\nlines\n`, output)
	assert.Regexp(t, `\nrequest\n  count +200 +250 +\+25.0%\n`, output)
	assert.Regexp(t, `\nservice\n  count +200 +-\n`, output)
	assert.Regexp(t, `\nother\n  count +- +250\n`, output)
	assert.Regexp(t, `\nsettings that differ +A +B\n  -seed +1 +2\n\n`, output)
}

func TestCompareSaysWhatIsWrongWithARun(t *testing.T) {
	running := sampleRun(t, [3]string{"status.json", "completed", "running"})
	require.NoError(t, os.Remove(filepath.Join(running, "stats.jsonl")))
	for message, run := range map[string]string{
		"format version 3 is newer": sampleRun(t, [3]string{"status.json", `"format_version": 1`, `"format_version": 3`}, [3]string{"status.json", `"completed"`, `[]`}),
		"has no format_version":     sampleRun(t, [3]string{"status.json", "format_version", "x"}),
		"stats.jsonl: row 1":        sampleRun(t, [3]string{"stats.jsonl", `"requests":200`, `"requests":"many"`}),
		"no summary row":            sampleRun(t, [3]string{"stats.jsonl", `"summary"`, `"x"`}),
		"want a run's own folder":   t.TempDir(),
		"has not published":         running,
	} {
		code, output := compareRuns(sampleRun(t), run)
		assert.Equal(t, 1, code)
		assert.Contains(t, output, run+": ")
		assert.Contains(t, output, message)
	}
	code, output := compareRuns("one")
	assert.Equal(t, 2, code)
	assert.Contains(t, output, "Usage: tierbench compare RUN RUN")
}

func TestAFormat1RunShowsItsCurveButNoHitRate(t *testing.T) {
	t.Parallel()
	now := tierbench(t, 0, "-trace", smallTrace(t, 0), "-users", "1", "-primary-chunks", "200").results(t)
	code, output := compareRuns(sampleRun(t), string(now))
	require.Zero(t, code, output)
	assert.Regexp(t, `\ncache\n  hit rate +- +41.7%\n  from 0:primary +- +41.7%\n`, output)
	assert.Regexp(t, `\ntier 0:primary\n  lookup hits +546 +5 .*\n  of requested chunks +24.0% +41.7% `, output)
	assert.Regexp(t, `\ncapacity curve\n  50 chunks +9.3% +≥41.7%\n  100 chunks +16.5% +≥41.7%\n`, output)
	assert.Contains(t, output, "A is in format 1")
}
