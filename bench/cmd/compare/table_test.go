package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/bench/race"
)

func TestOnlyTheNamedTableIsReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	require.NoError(t, os.WriteFile(path, []byte("<!-- table: a -->\n| 1 |\n| 2 |\n\nText.\n\n<!-- table: b -->\n| 3 |\n"), 0o644))
	require.NoError(t, replaceTable(path, "a", "| $1 |\n"))
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "<!-- table: a -->\n| $1 |\n\nText.\n\n<!-- table: b -->\n| 3 |\n", string(page))
	require.ErrorContains(t, replaceTable(path, "c", ""), "<!-- table: c -->")
}

func TestTheManualHasEveryTable(t *testing.T) {
	page, err := os.ReadFile("../../../docs/performance.md")
	require.NoError(t, err)
	for _, table := range append(race.Tables(), race.Table{Name: holdUps}) {
		require.Contains(t, string(page), "<!-- table: "+table.Name+" -->\n")
	}
}
