// Package testenv finds the programs and data that some tests need.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// Program returns the path of the first of names that is on PATH. Without one
// it skips the test, or fails it if TIERSTAT_REQUIRE_PROGRAMS is set.
func Program(tb testing.TB, debianPackage string, names ...string) string {
	tb.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	stop := tb.Skipf
	if os.Getenv("TIERSTAT_REQUIRE_PROGRAMS") != "" {
		stop = tb.Fatalf
	}
	stop("needs %s on PATH; on Debian or Ubuntu: apt-get install %s", names[0], debianPackage)
	return ""
}

// Trace returns the path of a public Mooncake trace, "conversation" or
// "synthetic". It skips the test if TIERSTAT_TRACES names no folder.
func Trace(tb testing.TB, name string) string {
	tb.Helper()
	file := name + "_trace.jsonl"
	dir := os.Getenv("TIERSTAT_TRACES")
	if dir == "" {
		tb.Skipf("needs %s from FAST25-release/traces in github.com/kvcache-ai/Mooncake; set TIERSTAT_TRACES to the absolute path of its folder", file)
	}
	return filepath.Join(dir, file)
}

// WithoutRace skips the test under the race detector. It is for a test that feeds millions
// of keys from one goroutine, which the detector only makes ten times slower.
func WithoutRace(tb testing.TB) {
	tb.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		tb.Skip("runs without -race, as .ci/run does too")
	}
}
