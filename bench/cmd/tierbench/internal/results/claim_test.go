package results

import (
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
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

func TestAReleasedClaimLeavesNoRun(t *testing.T) {
	folder, err := Claim(t.Context(), t.TempDir(), ID{"n", "t", noon})
	require.NoError(t, err)
	defer folder.Close()
	require.NoError(t, folder.Release(t.Context()))
	_, err = os.Stat(folder.Path(""))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestOnlyFoldersAndBucketsAreLocations(t *testing.T) {
	for _, location := range []string{"", "s3://b", "gs://", "gs:/b", "gs:///p", "gs://key@b", "gs://b/p?key=1"} {
		assert.Error(t, CheckLocation(location), location)
	}
}

func TestAFileIsWhereItsPathSays(t *testing.T) {
	for _, label := range []string{"a__0x2f__b", "___0x", "x.attrs", "..", `a\b`, "a//b", "世\n"} {
		folder, err := Claim(t.Context(), t.TempDir(), ID{label, label, noon})
		require.NoError(t, err)
		assert.FileExists(t, folder.Path(StatusFile), label)
		require.NoError(t, folder.Close())
	}
}
