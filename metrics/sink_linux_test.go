package metrics_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A limit on file size makes the kernel stop a write part-way, as a full disk
// does. It binds a whole process, so the test runs in one of its own.
func TestAFullDiskLosesNoCount(t *testing.T) {
	const inChild = "TIERSTAT_TEST_FILE_LIMIT"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "GORACE=atexit_sleep_ms=0")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "--- PASS: "+t.Name())
		return
	}
	var roomy syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	path := filepath.Join(t.TempDir(), "report.jsonl")
	r := reportToFile(t, path)

	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: roomy.Max}))
	for range 3 {
		r.hit(2)
		require.ErrorIs(t, r.Flush(t.Context()), syscall.EFBIG)
	}
	requireReportFile(t, path, 0, 1)

	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	require.NoError(t, r.Close(t.Context()))
	requireReportFile(t, path, 6, 1)
}
