package watch

import (
	"compress/gzip"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/internal/testkit/eventtest"
)

// play returns what watch prints for files.
func play(t *testing.T, args ...string) string {
	var out strings.Builder
	require.NoError(t, Run(t.Context(), args, cli.Streams{Out: &out, Err: &out}))
	return out.String()
}

func save(t *testing.T, name string, content ...[]byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, slices.Concat(content...), 0o600))
	return path
}

func onlyFile(t *testing.T, dir string) (path string, unpacked []byte) {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	file, err := os.Open(paths[0])
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	unpacked, err = io.ReadAll(unzipped)
	require.NoError(t, err)
	return paths[0], unpacked
}

func TestARecordingGivesTheSameAnswerAndHasNoTokenID(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	pages := []*pageServer{servePage(t, vllmPage(0, 0, 0, 0)), servePage(t, vllmPage(0, 0, 0, 0))}
	first, firstEvents := listen(t)
	second, secondEvents := listen(t)
	c := start(t, pages[0].URL, pages[1].URL, "-events", firstEvents+","+secondEvents, "-record", dir, "-every", "0", "-token-bytes", "64KiB", "-sizes", "3000,1GiB")
	accept(t, first).send(slices.Concat(steps(0, 0, 5), steps(0, 7, 9), steps(100, 0, 6))...)
	c.expect(sums{received: 13})
	accept(t, second).send(steps(100, 3, 9)...)
	c.expect(sums{received: 19})
	pages[0].set(vllmPage(0, 500, 160, 32))
	pages[1].set(vllmPage(0, 300, 16, 0))
	c.stop()

	path, unpacked := onlyFile(t, dir)
	live := c.await(`(?s)== Fleet.*`)[0]
	assert.Regexp(t, `(?s)26\.0%.*13 batches; missed: 2; restarts: 1.*GiB`, live)
	assert.Equal(t, live, play(t, dir))
	assert.Equal(t, live, play(t, path, save(t, "a copy, unpacked", unpacked)))
	assert.NotContains(t, string(unpacked), string(binary.BigEndian.AppendUint32(nil, eventtest.TokenID)))

	cut := play(t, save(t, "cut", unpacked[:len(unpacked)-5]))
	assert.Regexp(t, `(?s)^== Fleet of 2.*cut: it is cut off`, cut)
}

// record returns a folder with what one run of watch heard.
func record(t *testing.T, socket string, messages [][]byte) string {
	dir := t.TempDir()
	c := start(t, "-bind", socket, "-record", dir)
	dial(t, strings.TrimPrefix(socket, "tcp://")).send(messages...)
	c.expect(sums{received: float64(len(messages))})
	c.stop()
	return dir
}

func TestALaterRunGoesOnWithTheSameEngine(t *testing.T) {
	t.Parallel()
	listener, socket := listen(t)
	require.NoError(t, listener.Close())
	// The second run got the engine's first batches again, as from a replay socket.
	both := play(t, record(t, socket, steps(0, 0, 3)), record(t, socket, steps(0, 0, 5)))
	assert.Regexp(t, `^== tcp://\S+, peer 127.0.0.1, rank 0: 5 batches\n`, both)
}

func TestPlainStreamsAreAFleetMergedByTime(t *testing.T) {
	t.Parallel()
	stores := func(seconds float64, hashes ...uint64) []byte {
		return eventtest.BatchAt(seconds, 0, eventtest.Stored("GPU", hashes...))
	}
	a, b := save(t, "a", stores(1, 1, 2, 3), stores(4, 9)), save(t, "b", stores(2, 1, 2, 3), stores(3, 9))
	c := start(t, a, b, "-serve")
	c.expect(sums{elsewhere + ".*/a\"": 1, elsewhere + ".*/b\"": 3, "incomplete": 0})
	assert.Regexp(t, `^== Fleet of 2 engines`, c.output())
	assert.Contains(t, c.getPage("/"), "<html")
}

func TestABatchThatCannotBeReadInAFileIsLost(t *testing.T) {
	t.Parallel()
	c := start(t, save(t, "s", step(0, 0, 0), eventtest.Encode("no batch"), step(0, 0, 2)), "-serve")
	c.expect(sums{received: 2, missed: 1, incomplete: 1})
	assert.Contains(t, c.output(), "batches that cannot be read count as lost: 1")
}

func TestMistakesWithFilesAreNamed(t *testing.T) {
	stream := save(t, "s.msgpack.gz", step(0, 0, 0))
	for want, args := range map[string][]string{
		"missing.gz":             {filepath.Join(t.TempDir(), "missing.gz")},
		"has no .msgpack.gz":     {t.TempDir()},
		"named twice":            {stream, filepath.Dir(stream)},
		"neither a recording":    {stream, save(t, "trace.jsonl", []byte(`{"timestamp": 0}`))},
		"more than -max-engines": {stream, save(t, "t", step(0, 0, 0)), "-max-engines", "1"},
	} {
		assert.ErrorContains(t, Run(t.Context(), args, cli.Streams{Out: io.Discard, Err: io.Discard}), want)
	}
}

const roundRobin = "../../../../kvevents/testdata/round-robin-?.msgpack.gz"

func TestARoundRobinFleetLeadsWithRouting(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(roundRobin)
	require.NoError(t, err)
	fleet, _, _ := strings.Cut(play(t, paths...), "\n== ")
	assert.Regexp(t, `^== Fleet of 4 engines(?s:.*)\n1\. routing`, fleet)
}

func BenchmarkFiles(b *testing.B) {
	paths, err := filepath.Glob(roundRobin)
	require.NoError(b, err)
	for b.Loop() {
		require.NoError(b, Run(b.Context(), paths, cli.Streams{Out: io.Discard, Err: io.Discard}))
	}
}
