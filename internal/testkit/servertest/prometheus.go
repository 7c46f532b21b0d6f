package servertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

// PrometheusConfig says what a Prometheus scrapes.
type PrometheusConfig struct {
	// Targets are host:port, scraped as the job "tierstat".
	Targets []string
	// Interval is 250 ms if zero. It also limits a scrape, so busy targets need more.
	Interval time.Duration
	// RuleFiles are evaluated as often, unless a group has its own interval.
	RuleFiles []string
	// NativeHistograms turns them on, in whichever way the version at hand asks for.
	NativeHistograms bool
	// Flags are extra, such as "--enable-feature=exemplar-storage".
	Flags []string
}

// Prometheus is a real Prometheus server.
type Prometheus struct {
	*Process
	URL string
}

// PrometheusAtLeast reports whether the Prometheus on PATH is of this version or later.
// It skips the test if there is none.
func PrometheusAtLeast(tb testing.TB, major, minor int) bool {
	tb.Helper()
	output, err := exec.Command(testenv.Program(tb, "prometheus", "prometheus"), "--version").CombinedOutput()
	require.NoError(tb, err, "%s", output)
	version := make([]int, 2)
	_, err = fmt.Sscanf(string(output), "prometheus, version %d.%d", &version[0], &version[1])
	require.NoError(tb, err, "%s", output)
	return slices.Compare(version, []int{major, minor}) >= 0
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
	job, flags := object{"job_name": "tierstat", "static_configs": []object{{"targets": config.Targets}}}, config.Flags
	if config.NativeHistograms && PrometheusAtLeast(tb, 3, 9) {
		job["scrape_native_histograms"] = true
	} else if config.NativeHistograms {
		flags = append(slices.Clip(flags), "--enable-feature=native-histograms")
	}
	interval := model.Duration(cmp.Or(config.Interval, 250*time.Millisecond))
	settings, err := json.Marshal(object{ // JSON is YAML
		"global":         object{"scrape_interval": interval, "evaluation_interval": interval},
		"rule_files":     rules,
		"scrape_configs": []object{job},
	})
	require.NoError(tb, err)
	file := filepath.Join(dir, "prometheus.yml")
	require.NoError(tb, os.WriteFile(file, settings, 0o600))

	p := &Prometheus{Process: Start(tb, exec.Command(program, append([]string{
		"--config.file=" + file, "--storage.tsdb.path=" + filepath.Join(dir, "data"), "--web.listen-address=127.0.0.1:0",
	}, flags...)...))}
	p.URL = "http://" + p.Await(tb, `"Listening on".* address=(127\.0\.0\.1:\d+)\s`)[1]
	p.Await(tb, "Server is ready")
	p.AwaitValue(tb, "sum(max_over_time(up[1h])) or vector(0)", float64(len(config.Targets)))
	return p
}

// Query runs an instant query whose result is a vector.
func (p *Prometheus) Query(t require.TestingT, query string) model.Vector {
	response, err := client.PostForm(p.URL+"/api/v1/query", url.Values{"query": {query}})
	require.NoError(t, err, query)
	var answer struct {
		Data struct {
			ResultType string
			Result     model.Vector
		}
	}
	require.NoError(t, json.Unmarshal(body(t, response), &answer), query)
	require.Equal(t, "vector", answer.Data.ResultType, query)
	return answer.Data.Result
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
