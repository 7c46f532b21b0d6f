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

func TestTheManualCoversEveryRuleAndRow(t *testing.T) {
	manual := readFile(t, "../../docs/monitoring.md")
	for _, r := range append(recordings(), alerts()...) {
		assert.Contains(t, manual, "| `"+r.Record+r.Alert+"` |")
	}
	for _, r := range rows(scope{}) {
		assert.Contains(t, manual, "| "+r.title+" |")
	}
}

// readFile undoes the line endings of a Windows checkout.
func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}
