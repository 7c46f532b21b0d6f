package harvest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/metrics"
)

// troubled answers in memory as a Prometheus does, with troubles that a real
// one cannot be made to have on demand.
type troubled struct {
	listDelay time.Duration
	warnings  string
}

func (p troubled) RoundTrip(r *http.Request) (*http.Response, error) {
	now, data := float64(time.Now().UnixMilli())/1000, `{"resultType": "matrix", "result": []}`
	sample := func(labels string) string {
		return fmt.Sprintf(`{"resultType": "matrix", "result": [{"metric": {%s}, "values": [[%.3f, "1"]]}]}`, labels, now)
	}
	switch query := r.FormValue("query"); {
	case strings.HasSuffix(r.URL.Path, "/targets"):
		if err := pause(r.Context(), p.listDelay); err != nil {
			return nil, err
		}
		data = `{"activeTargets": [{"scrapeUrl": "http://engine.test/metrics", "labels": {"job": "engine"}}]}`
	case query == "time()":
		data = fmt.Sprintf(`{"resultType": "scalar", "result": [%.3f, "0"]}`, now)
	case strings.HasPrefix(query, "up{"):
		data = sample("")
	case strings.Contains(query, metrics.ChunkQueries.String()):
		data = sample(fmt.Sprintf(`"__name__": %q, "tier": "0:primary"`, metrics.ChunkQueries))
	}
	answer := httptest.NewRecorder()
	fmt.Fprintf(answer, `{"status": "success", "data": %s, "warnings": [%s]}`, data, p.warnings)
	return answer.Result(), nil
}

func (p troubled) harvest(t *testing.T) (figures Figures, err error) {
	synctest.Test(t, func(t *testing.T) {
		var prometheus *Prometheus
		subject := Subject{URL: &url.URL{Scheme: "http", Host: "engine.test"}}
		if prometheus, err = Connect(t.Context(), "http://prometheus.test", &http.Client{Transport: p}, subject, func() {}); err == nil {
			figures, err = prometheus.Finish(t.Context(), func() {})
		}
	})
	return figures, err
}

func TestAWarningComesWithTheFigures(t *testing.T) {
	figures, err := troubled{warnings: `"a store is down"`}.harvest(t)
	require.EqualError(t, err, "they may be incomplete, because it warned: a store is down")
	assert.True(t, figures.Known())
	assert.True(t, figures.Incomplete)
}

func TestASlowTargetListIsWaitedForOrNamed(t *testing.T) {
	_, err := troubled{listDelay: 20 * time.Second}.harvest(t)
	require.NoError(t, err)
	_, err = troubled{listDelay: time.Hour}.harvest(t)
	assert.EqualError(t, err, "it did not list its targets within 30s")
}
