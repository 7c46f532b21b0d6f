package servertest

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testenv"
)

// PrometheusConfig says what a Prometheus scrapes.
type PrometheusConfig struct {
	// Targets are host:port, scraped four times a second as the job "tierstat".
	Targets []string
	// RuleFiles are evaluated as often, unless a group has its own interval.
	RuleFiles []string
	// Flags are extra, such as "--enable-feature=native-histograms".
	Flags []string
}

// Prometheus is a real Prometheus server.
type Prometheus struct {
	*Process
	URL string
	API v1.API
}

// StartPrometheus returns once every target has been scraped, which takes
// Prometheus about five seconds. It skips the test if there is no Prometheus.
func StartPrometheus(tb testing.TB, config PrometheusConfig) *Prometheus {
	tb.Helper()
	program, dir := testenv.Program(tb, "prometheus", "prometheus"), tb.TempDir()
	rules := []string{}
	for _, file := range config.RuleFiles {
		path, err := filepath.Abs(file)
		require.NoError(tb, err)
		rules = append(rules, path)
	}
	type object = map[string]any
	settings, err := json.Marshal(object{ // JSON is YAML
		// A scrape may take no longer than the interval.
		"global":         object{"scrape_interval": "250ms", "evaluation_interval": "250ms"},
		"rule_files":     rules,
		"scrape_configs": []object{{"job_name": "tierstat", "static_configs": []object{{"targets": config.Targets}}}},
	})
	require.NoError(tb, err)
	file := filepath.Join(dir, "prometheus.yml")
	require.NoError(tb, os.WriteFile(file, settings, 0o600))

	p := &Prometheus{Process: Start(tb, exec.Command(program, append([]string{
		"--config.file=" + file, "--storage.tsdb.path=" + filepath.Join(dir, "data"), "--web.listen-address=127.0.0.1:0",
	}, config.Flags...)...))}
	p.URL = "http://" + p.Await(tb, `"Listening on".* address=(127\.0\.0\.1:\d+)\s`)[1]
	client, err := api.NewClient(api.Config{Address: p.URL})
	require.NoError(tb, err)
	p.API = v1.NewAPI(client)
	p.AwaitValue(tb, "sum(up) or vector(0)", float64(len(config.Targets)))
	return p
}

// Query runs an instant query whose result is a vector.
func (p *Prometheus) Query(t require.TestingT, query string) model.Vector {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	result, _, _, err := p.API.Query(ctx, query, time.Time{})
	require.NoError(t, err, query)
	vector, ok := result.(model.Vector)
	require.True(t, ok, "%s gives a %s, not a vector", query, result.Type())
	return vector
}

// AwaitValue waits until a query gives one sample, of this value.
func (p *Prometheus) AwaitValue(tb testing.TB, query string, want float64) {
	tb.Helper()
	require.EventuallyWithT(tb, func(t *assert.CollectT) {
		samples := p.Query(t, query)
		require.Len(t, samples, 1, query)
		require.InDelta(t, want, float64(samples[0].Value), 1e-9, query)
	}, Timeout, 5*Tick)
}
