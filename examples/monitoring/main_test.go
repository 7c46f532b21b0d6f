package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommittedFilesAreWhatTheGeneratorWrites(t *testing.T) {
	for name, generate := range files {
		want, err := generate()
		require.NoError(t, err)
		assert.Equal(t, string(want), readFile(t, name), "run go generate ./examples/monitoring")
	}
}

func TestTheManualCoversEveryRule(t *testing.T) {
	manual := readFile(t, "../../docs/monitoring.md")
	for _, r := range recordings() {
		level, name, _ := strings.Cut(r.Record, ":")
		assert.Regexp(t, "`"+name+"` .*`"+level+":`", manual)
	}
	for _, r := range alerts() {
		assert.Contains(t, manual, "| `"+r.Alert+"` |")
	}
}

// readFile undoes the line endings of a Windows checkout.
func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}
