package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), testenv.Program(t, "prometheus", "promtool"), args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestPrometheusAcceptsTheConfig(t *testing.T) {
	t.Parallel()
	promtool(t, "check", "config", "--lint-fatal", "prometheus.yml")
}

func TestAlertsFireOnTroubleAndOnlyThen(t *testing.T) {
	t.Parallel()
	const cases, watchCases = "testdata/rules.yml", "testdata/watch.yml"
	for _, alert := range alerts() {
		assert.Contains(t, readFile(t, cases)+readFile(t, watchCases), `alertname="`+alert.Alert+`"`, "no case shows it firing")
		assert.NotEmpty(t, alert.Annotations.Action, alert.Alert)
	}
	promtool(t, "test", "rules", cases, watchCases)
}
