package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/otelbridge"
)

func TestPrometheusTakesOTLPWithEveryNameAndValue(t *testing.T) {
	t.Parallel()
	if !servertest.PrometheusAtLeast(t, 3, 0) {
		t.Skip("needs Prometheus 3 on PATH, for its OTLP receiver")
	}
	tracker := newTracker(t)
	hit(t.Context(), tracker, time.Millisecond, 3*time.Millisecond, 20*time.Millisecond)
	tracker.StartPromotion(1, 2).Finish(jobs.Result{TransferTime: time.Second})
	tracker.StartCascade(1, 3)
	snapshot := tracker.Stats()

	p := servertest.StartPrometheus(t, servertest.PrometheusConfig{NativeHistograms: true, Flags: []string{"--web.enable-otlp-receiver"}})
	exporter, err := otlpmetrichttp.New(t.Context(), otlpmetrichttp.WithEndpointURL(p.URL+"/api/v1/otlp/v1/metrics"))
	require.NoError(t, err)
	producer := func(form string) sdkmetric.PeriodicReaderOption {
		return sdkmetric.WithProducer(newProducer(t, sourceOf(snapshot), otelbridge.Options{
			Attributes: []attribute.KeyValue{attribute.String("form", form)}, ExponentialHistograms: form == "native",
		}))
	}
	reader := sdkmetric.NewPeriodicReader(exporter, producer("classic"), producer("native"))
	require.NoError(t, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Shutdown(t.Context()))

	want := map[string]float64{}
	for series := range snapshot.All() {
		if row := series.Metric.Describe(); row.Kind == metrics.KindHistogram {
			want[fmt.Sprintf(`%s_count{form="classic"}`, row.Name)] += float64(series.Histogram.Count())
			want[fmt.Sprintf(`histogram_count(%s{form="native"})`, row.Name)] += float64(series.Histogram.Count())
		} else {
			want[row.Name+`{form="classic"}`] += series.Value
		}
	}
	require.Positive(t, want[metrics.ReadBytes.String()+`{form="classic"}`])
	for query, total := range want {
		p.AwaitValue(t, "sum("+query+")", total)
	}
	for form, query := range map[string]string{"classic": "histogram_quantile(0.5, %s_bucket{%s})", "native": "histogram_quantile(0.5, %s{%s})"} {
		median := p.Query(t, fmt.Sprintf(query, metrics.LookupSyncDelay, fmt.Sprintf(`form=%q, tier="0:primary"`, form)))
		require.Len(t, median, 1, form)
		assert.InEpsilon(t, 0.003, float64(median[0].Value), 0.1, form)
	}
}
