package integration

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

func TestABuiltServerAnswersAndIgnoresTheTestsOTELVariables(t *testing.T) {
	t.Setenv("OTEL_METRICS_EXPORTER", "unknown to the server")
	server := servertest.Build(t).Start(t, "-workload", "none")
	server.Post(t, 1, 2, 3)
	assert.EqualValues(t, 3, server.Stats(t).Requested())
	server.Stop(t, os.Kill)
	assert.NotContains(t, server.Output(), "OTEL_METRICS_EXPORTER")
}
