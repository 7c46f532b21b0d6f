package main

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
	"github.com/tierstat/tierstat/metrics"
)

const poll = 200 * time.Millisecond

// watched is an example server under a Prometheus that has the rules.
type watched struct {
	server     *servertest.Server
	prometheus *servertest.Prometheus
	board      savedDashboard
	// choices are the values that the dashboard's variables should offer.
	choices map[string][]string
}

func TestEveryQueryHasDataFromTheExampleServer(t *testing.T) {
	t.Parallel()
	binary := servertest.Build(t)
	var setups sync.WaitGroup // not t.Parallel, which would queue them: they mostly wait
	for name, setup := range map[string]struct {
		model, engine string
		native        bool
	}{
		"vLLM's labels":                         {model: "org/model-8b", engine: "3"},
		"no constant labels, native histograms": {native: true},
	} {
		setups.Go(func() {
			t.Run(name, func(t *testing.T) {
				w := watched{board: loadDashboard(t)}
				w.server = binary.Start(t, fmt.Sprint("-native-histograms=", setup.native), "-model-name", setup.model, "-engine", setup.engine,
					"-workload", "none", "-primary-chunks", "16", "-disk-chunks", "32", "-fault", "slow", "-fault-delay", "20ms")
				w.prometheus = servertest.StartPrometheus(t, servertest.PrometheusConfig{
					Targets: []string{w.server.Addr}, RuleFiles: []string{"rules.yml", "alerts.yml"}, NativeHistograms: setup.native,
				})
				w.choices = map[string][]string{"instance": {w.server.Addr}, "tier": {"0:primary", "1:fs", "device"}}
				if setup.model != "" {
					w.choices["model"], w.choices["engine"] = []string{setup.model}, []string{setup.engine}
				}
				w.serveTraffic(t)
				t.Run("variables", w.checkVariables)
				t.Run("panels", w.checkPanels)
				t.Run("rules", w.checkRules)
				t.Run("manual", w.checkManual)
			})
		})
	}
	setups.Wait()
}

// serveTraffic cycles through more prompts than fit in RAM. Each comes twice at
// once, until one request has had to retry for the other's promotion. New prompts
// in between make the disk evict.
func (w watched) serveTraffic(t *testing.T) {
	fresh := uint64(1000)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		fresh += 4
		w.server.Post(t, fresh, fresh+1, fresh+2, fresh+3)
		for prompt := range uint64(6) {
			var pair sync.WaitGroup
			for range 2 {
				pair.Go(func() { w.server.Post(t, 4*prompt, 4*prompt+1, 4*prompt+2, 4*prompt+3) })
			}
			pair.Wait()
		}
		assert.Positive(t, w.server.Stats(t).Tiers()[0].AsyncDelay.Count())
		assert.Greater(t, w.server.Stats(t).Tier(1).Evicted, uint64(16))
	}, servertest.Timeout, servertest.Tick)
}

// offered returns the values that each of the dashboard's variables offers, if any.
func (w watched) offered(t *testing.T) map[string][]string {
	offered := map[string][]string{}
	for _, v := range w.board.Templating.List {
		if v.Type == "datasource" {
			continue
		}
		query := regexp.MustCompile(`^query_result\((.+)\)$`).FindStringSubmatch(w.board.expand(v.Query, map[string]string{"__range": "2m"}))
		require.NotNil(t, query, v.Query)
		for _, sample := range w.prometheus.Query(t, query[1]) {
			// Grafana applies the variable's pattern to this form of each sample.
			text := fmt.Sprintf("%s %s %d", sample.Metric, sample.Value, sample.Timestamp)
			offered[v.Name] = append(offered[v.Name], regexp.MustCompile(strings.Trim(v.Regex, "/")).FindStringSubmatch(text)[1])
		}
		slices.Sort(offered[v.Name])
	}
	return offered
}

func (w watched) checkVariables(t *testing.T) { assert.Equal(t, w.choices, w.offered(t)) }

func (w watched) checkPanels(t *testing.T) {
	all := map[string]string{"__rate_interval": "2m", "__range": "2m"}
	chosen := maps.Clone(all)
	for name, values := range w.choices {
		chosen[name] = values[0]
	}
	chosen["tier"] = "1:fs"
	legendLabel := regexp.MustCompile(`{{(\w+)}}`)
	for _, p := range w.board.Panels {
		for _, target := range p.Targets {
			// One healthy engine without a device has none of these, so other tests check them.
			if isIn(p.Title, watchPanels, routingPanels, advicePanels) || strings.HasSuffix(target.LegendFormat, "the device") {
				continue
			}
			limit := math.MaxFloat64
			if p.FieldConfig.Defaults.Unit == "percentunit" {
				limit = 1
			}
			for _, sample := range w.awaitData(t, w.board.expand(target.Expr, all), limit) {
				assert.NotEqualValues(t, metrics.DeviceLabel, sample.Metric[metrics.TierLabel], "%s shows a device that the example lacks", p.Title)
				for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
					assert.Contains(t, sample.Metric, model.LabelName(label[1]), "the legend of %s", p.Title)
				}
			}
			if !strings.Contains(target.Expr, "async_delay") { // the disk never answers Retry here
				w.awaitData(t, w.board.expand(target.Expr, chosen), limit)
			}
			for _, name := range []string{"model", "instance", "engine", "watched"} {
				other := maps.Clone(all)
				other[name] = "another"
				assert.Empty(t, w.prometheus.Query(t, w.board.expand(target.Expr, other)), "%s ignores $%s", p.Title, name)
			}
		}
	}
}

func (w watched) checkRules(t *testing.T) {
	for _, r := range recordings() {
		w.awaitData(t, r.Record, math.MaxFloat64)
		assert.Empty(t, w.prometheus.Query(t, r.Record+`{tier="device"}`), "the example has no device")
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		loaded, err := apiOf(t, w.prometheus).Rules(t.Context(), nil)
		require.NoError(c, err)
		healthy := 0
		for _, group := range loaded.Groups {
			for _, r := range group.Rules {
				if alert, ok := r.(v1.AlertingRule); ok && alert.Health == v1.RuleHealthGood && alert.State != "firing" {
					healthy++
				}
			}
		}
		assert.Equal(c, len(alerts()), healthy, "%+v", loaded)
	}, servertest.Timeout, poll)
}

func (w watched) checkManual(t *testing.T) {
	examples := regexp.MustCompile("(?s)```promql\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../docs/monitoring.md"), -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		w.awaitData(t, example[1], math.MaxFloat64)
	}
}

// awaitData waits for samples, which must be from 0 to limit, and so not NaN.
func (w watched) awaitData(t *testing.T, query string, limit float64) (samples model.Vector) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		samples = w.prometheus.Query(t, query)
		assert.NotEmpty(t, samples, query)
	}, servertest.Timeout, poll)
	for _, sample := range samples {
		assert.True(t, sample.Value >= 0 && float64(sample.Value) <= limit, "%s gives %v", query, sample)
	}
	return samples
}

func apiOf(t require.TestingT, p *servertest.Prometheus) v1.API {
	client, err := api.NewClient(api.Config{Address: p.URL})
	require.NoError(t, err)
	return v1.NewAPI(client)
}
