package main

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

func TestEachOutcomeHasItsExitCodeAndStream(t *testing.T) {
	for _, c := range []struct {
		args, out, err string
		code           int
	}{
		{args: "", err: "Usage: tierstat COMMAND", code: 2},
		{args: "-h", out: "Usage: tierstat COMMAND"},
		{args: "help plan", out: "-block-tokens"},
		{args: "version", out: ", commit "},
		{args: "--version", out: ", commit "},
		{args: "version 2", err: "no arguments", code: 2},
		{args: "plot", err: `unknown command "plot"`, code: 2},
		{args: "plan -size 1 -", err: "not defined: -size", code: 2},
		{args: "plan - -json -block-tokens 8", out: `"prompt_tokens":8`},
		{args: "plan -- -json", err: " -json: ", code: 1},
		{args: "plan \x1b[2J", err: `\x1b[2J`, code: 1},
	} {
		var stdout, stderr strings.Builder
		code := run(t.Context(), strings.Fields(c.args), cli.Streams{In: strings.NewReader(`{"hash_ids": [1]}`), Out: &stdout, Err: &stderr})
		assert.Equal(t, c.code, code, c.args)
		assert.Contains(t, stdout.String(), c.out, c.args)
		assert.Contains(t, stderr.String(), c.err, c.args)
		assert.True(t, stdout.Len() == 0 || stderr.Len() == 0, c.args)
	}
}

func TestWorkCutShortByASignalIsNoSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var output strings.Builder
	assert.Equal(t, 130, run(ctx, []string{"plan", "-"}, cli.Streams{In: strings.NewReader(""), Out: &output, Err: &output}))
	assert.Empty(t, output.String())
}

func TestTheKubernetesExamplesUseFlagsThatExist(t *testing.T) {
	for _, name := range []string{"sidecar.yaml", "fleet.yaml"} {
		text, err := os.ReadFile("../../examples/kubernetes/" + name)
		require.NoError(t, err)
		list := regexp.MustCompile(`args: \[(watch, .*)\]`).FindSubmatch(text)
		require.NotNil(t, list, name)
		// With -h last, the others are parsed and nothing is watched.
		args := append(strings.Split(strings.ReplaceAll(string(list[1]), `"`, ""), ", "), "-h")
		var output strings.Builder
		assert.Zero(t, run(t.Context(), args, cli.Streams{Out: &output, Err: &output}), output.String())
	}
}
