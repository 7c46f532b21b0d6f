package dest

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/bench/internal/gcstest"
)

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

func TestAnyLabelIsOneFolderAndCanBeReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		label := rapid.OneOf(rapid.StringN(1, -1, -1), rapid.StringMatching(`[./\\%a é:]{1,6}`)).Draw(t, "label")
		name := segment(label)
		assert.False(t, strings.ContainsAny(name, "/\\:*?\"<>|#= \n\x00") || name[0] == '.' || name[len(name)-1] == '.', name)
		back, err := url.PathUnescape(name)
		require.NoError(t, err)
		assert.Equal(t, label, back)
	})
}

func TestRunsInOneSecondGetFoldersOfTheirOwn(t *testing.T) {
	for _, location := range []string{filepath.Join(t.TempDir(), "new"), gcstest.Start(t).Location + "/a b"} {
		folders := make([]*Folder, 6)
		var runs sync.WaitGroup
		for i := range folders {
			runs.Go(func() {
				var err error
				folders[i], err = Claim(t.Context(), location, ID{"v1.2", "a/b", noon}, "marker.txt", []byte{byte(i)})
				assert.NoError(t, err)
			})
		}
		runs.Wait()

		var paths []string
		for i, folder := range folders {
			require.NotNil(t, folder)
			paths = append(paths, filepath.ToSlash(folder.Path("")))
			again, err := Open(t.Context(), folder.Path(""))
			require.NoError(t, err)
			marker, err := again.Read(t.Context(), "marker.txt")
			require.NoError(t, err)
			assert.Equal(t, []byte{byte(i)}, marker)
			require.NoError(t, again.Close())
			require.NoError(t, folder.Close())
		}
		assert.Contains(t, paths, filepath.ToSlash(location)+"/runs/v1.2/run_date=2026-03-04/run_ts=1772625600/run_tag=a%2Fb")
	}
}

func TestAReleasedClaimLeavesNoRun(t *testing.T) {
	folder, err := Claim(t.Context(), t.TempDir(), ID{"n", "t", noon}, "marker.txt", nil)
	require.NoError(t, err)
	defer folder.Close()
	require.NoError(t, folder.Release(t.Context(), "marker.txt"))
	_, err = os.Stat(folder.Path(""))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestOnlyFoldersAndBucketsAreLocations(t *testing.T) {
	for _, location := range []string{"", "s3://b", "gs://", "gs:/b", "gs:///p", "gs://key@b", "gs://b/p?key=1"} {
		assert.Error(t, Check(location), location)
	}
}

func TestAFileIsWhereItsPathSays(t *testing.T) {
	for _, label := range []string{"a__0x2f__b", "___0x", "x.attrs", "..", `a\b`, "a//b", "世\n"} {
		folder, err := Claim(t.Context(), t.TempDir(), ID{label, label, noon}, "marker.txt", nil)
		require.NoError(t, err)
		assert.FileExists(t, folder.Path("marker.txt"), label)
		require.NoError(t, folder.Close())
	}
}
