package recording

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

func newWriter(t *testing.T, dir string) *Writer {
	w, err := NewWriter(dir, MinLimit, Settings{TokenBytes: 7}, func(err error) { assert.NoError(t, err) })
	require.NoError(t, err)
	return w
}

// read returns the entries of files, and the errors that they ended with.
func read(t *testing.T, paths ...string) (entries []Entry, errs []error) {
	var files []*File
	for _, path := range paths {
		f, err := Open(path)
		require.NoError(t, err)
		defer f.Close()
		files = append(files, f)
	}
	for f, entry := range Merge(files) {
		if entry != nil {
			entries = append(entries, *entry)
			entries[len(entries)-1].Batch = bytes.Clone(entry.Batch)
		} else if f.Err != nil {
			errs = append(errs, f.Err)
		}
	}
	return entries, errs
}

func pathsIn(t *testing.T, dir string) []string {
	paths, err := InFolder(dir)
	require.NoError(t, err)
	return paths
}

func save(t *testing.T, content ...[]byte) string {
	path := filepath.Join(t.TempDir(), "stream.msgpack")
	require.NoError(t, os.WriteFile(path, slices.Concat(content...), 0o600))
	return path
}

func TestEntriesComeBackAsTheyWereAddedAlsoFromAFileThatIsCutAnywhere(t *testing.T) {
	dir := t.TempDir()
	first, renamed := &Engine{Number: 3, Endpoint: "http://a:1", Topic: []byte("\xff"), Rank: 1}, &Engine{Number: 3, Endpoint: "http://a:1", Model: "m"}
	added := []Entry{
		{Kind: Missed, Engine: first, Details: Details{Batches: 4}},
		{Kind: Replayed, Engine: first, Serial: 1, Batch: eventtest.Batch(eventtest.Cleared)},
		{Kind: Counted, Engine: renamed, Serial: 2, Details: Details{Counters: &kvevents.Counters{Engine: kvevents.VLLM, PromptTokens: 1 << 53}}},
		{Kind: Restarted, Engine: renamed, Serial: 3},
	}
	w := newWriter(t, dir)
	for _, e := range added {
		w.Add(e)
	}
	w.Close()
	whole, errs := read(t, pathsIn(t, dir)...)
	require.Empty(t, errs)
	require.Len(t, whole, len(added))
	for i := range added {
		assert.WithinDuration(t, time.Now(), whole[i].Time, time.Minute)
		added[i].Time = whole[i].Time
	}
	assert.Equal(t, added, whole)

	content, err := os.ReadFile(pathsIn(t, dir)[0])
	require.NoError(t, err)
	for n := range content {
		path := save(t, content[:n])
		f, err := Open(path)
		if err != nil {
			require.Less(t, n, 120, "only a cut in the header keeps a file from opening")
			continue
		}
		f.Close()
		part, errs := read(t, path)
		assert.Equal(t, whole[:len(part)], append([]Entry{}, part...))
		assert.Equal(t, []error{errCutOff}, errs, n)
	}
}

func TestAKilledWriterLosesOnlyItsLastSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		w := newWriter(t, dir)
		defer w.Close()
		w.Add(Entry{Kind: Left, Engine: &Engine{}})
		time.Sleep(flushInterval)
		synctest.Wait()
		entries, _ := read(t, pathsIn(t, dir)...)
		assert.Len(t, entries, 1)
	})
}

func TestAFolderKeepsTheLatestEntriesWithinItsLimitAndOtherFilesStay(t *testing.T) {
	dir := t.TempDir()
	kept := filepath.Join(dir, "tierstat-0-bad-hour.msgpack.gz")
	require.NoError(t, os.WriteFile(kept, nil, 0o600))
	const total = 3000
	for _, serials := range [][2]uint64{{0, total / 2}, {total / 2, total}} {
		w, engine := newWriter(t, dir), &Engine{}
		for serial := serials[0]; serial < serials[1]; serial++ {
			noise := make([]byte, 1000)
			_, _ = rand.Read(noise)
			w.Add(Entry{Kind: Batch, Engine: engine, Serial: serial, Batch: msgp.AppendBytes(nil, noise)})
		}
		w.Close()
	}
	require.FileExists(t, kept)
	paths, size := pathsIn(t, dir)[1:], int64(0)
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(t, err)
		size += info.Size()
	}
	assert.InDelta(t, 0.85*MinLimit, size, 0.15*MinLimit)
	slices.Reverse(paths)
	entries, errs := read(t, paths...)
	assert.Empty(t, errs)
	for i, e := range entries {
		require.EqualValues(t, total-len(entries)+i, e.Serial)
	}

	var contents [][]byte
	for _, path := range slices.Backward(paths) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		contents = append(contents, content)
	}
	joined, errs := read(t, save(t, contents...))
	assert.Empty(t, errs)
	assert.Len(t, joined, len(entries), "one run's files may be joined")
}

func TestAFolderThatCannotBeWrittenCostsEntriesUntilItCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, faults := t.TempDir(), 0
		w, err := NewWriter(dir, MinLimit, Settings{}, func(error) { faults++ })
		require.NoError(t, err)
		require.NoError(t, w.part.file.Close())
		w.Add(Entry{Kind: Left, Engine: &Engine{}})
		time.Sleep(2 * flushInterval)
		w.Add(Entry{Kind: Left, Engine: &Engine{}, Serial: 1})
		w.Close()
		entries, _ := read(t, pathsIn(t, dir)...)
		require.Len(t, entries, 1)
		assert.Equal(t, []uint64{1, 1, 1}, []uint64{entries[0].Serial, w.Lost(), uint64(faults)})
	})
}

func TestPlainStreamsAreMergedByTimeAndEachKeepsItsOrder(t *testing.T) {
	at := func(seconds float64) []byte { return eventtest.BatchAt(seconds, 0) }
	large := eventtest.BatchAt(4, 0, eventtest.Stored("GPU", eventtest.Span(1, 2000)...))
	entries, errs := read(t, save(t, at(1), large, at(3)), save(t, at(2), at(5)))
	var got [][]byte
	for _, e := range entries {
		got = append(got, e.Batch)
	}
	assert.Equal(t, [][]byte{at(1), at(2), large, at(3), at(5)}, got)
	assert.Empty(t, errs)
}

func TestOtherFilesAreRefusedByName(t *testing.T) {
	for content, want := range map[string]string{
		"":                  "it is empty",
		`{"timestamp": 1}`:  "neither a recording",
		"PK\x03\x04":        "neither a recording",
		"\xef\xbb\xbf# A\n": "neither a recording",
		string(msgp.AppendString(nil, `{"tierstat_recording":2}`)): "format 2, and this release reads up to 1",
	} {
		_, err := Open(save(t, []byte(content)))
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "stream.msgpack")
	}
}

// The file was written by the first release that records. It must never change.
func TestFormat1StillOpens(t *testing.T) {
	const path = "testdata/format1.msgpack.gz"
	f, err := Open(path)
	require.NoError(t, err)
	f.Close()
	assert.Equal(t, Settings{TokenBytes: 1024, CurveBlocks: []int{10}, CurveBytes: []int64{1 << 20}, MaxBlocks: 100}, f.Header.Settings)

	entries, errs := read(t, path)
	require.Empty(t, errs)
	observer, err := kvevents.NewObserver(kvevents.Config{})
	require.NoError(t, err)
	var kinds []Kind
	for _, e := range entries {
		if kinds = append(kinds, e.Kind); e.Kind.hasBatch() {
			require.NoError(t, observer.Feed(e.Batch))
		}
	}
	require.Equal(t, []Kind{Counted, Replayed, Batch, Missed, Restarted, Left}, kinds)
	assert.Equal(t, &Engine{Number: 2, Endpoint: "http://a:1", Host: "b", Topic: []byte("kv"), Rank: 1, Model: "m", Decodes: true}, entries[0].Engine)
	assert.Equal(t, &kvevents.Counters{
		Engine: kvevents.SGLang, Time: time.Unix(1.8e9, 0).UTC(), Started: time.Unix(1.7e9, 0).UTC(), PromptTokens: 100, DeviceTokens: 1, HostTokens: 2,
		StorageTokens: 3, PeerTokens: 4, ExternalTokens: 5, UnsplitTokens: 6, Shared: true, BlockTokens: 16, DeviceBlocks: 7, HostBlocks: 8,
	}, entries[0].Counters)
	assert.EqualValues(t, 9, entries[3].Batches)
	assert.EqualValues(t, 2*eventtest.BlockTokens, observer.Stats().Value(metrics.CachedTokens), "two blocks came back from RAM")
}
