package integration

import (
	"bytes"
	"net/http"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/metrics/prom"
)

func TestPromtoolObjectsOnlyToTheColonInVLLMsNames(t *testing.T) {
	promtool := testenv.Program(t, "prometheus", "promtool")
	for _, namespace := range []string{"", "acme"} {
		response, err := http.Get("http://" + serveMetrics(t, prom.NewCollector(newTracker(t), prom.Options{Namespace: namespace})))
		require.NoError(t, err)
		lint := exec.Command(promtool, "check", "metrics")
		lint.Stdin = response.Body
		out, _ := lint.CombinedOutput()
		require.NoError(t, response.Body.Close())
		require.Equal(t, namespace == "", len(out) > 0, "%s", out)
		require.Equal(t, bytes.Count(out, []byte("\n")), bytes.Count(out, []byte("should not contain ':'")), "%s", out)
	}
}
