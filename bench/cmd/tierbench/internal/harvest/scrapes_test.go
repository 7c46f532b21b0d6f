package harvest

import (
	"slices"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"

	"github.com/tierstat/tierstat/metrics"
)

// store holds series by name, as Prometheus does.
type store map[string]model.Matrix

// put adds a sample at 10, 20, 30 and 40, except where the value is negative.
func (s store) put(name string, labels model.Metric, values ...float64) {
	stream := &model.SampleStream{Metric: labels}
	for i, value := range values {
		if value >= 0 {
			stream.Values = append(stream.Values, model.SamplePair{Timestamp: model.Time(10 * (i + 1)), Value: model.SampleValue(value)})
		}
	}
	s[name] = append(s[name], stream)
}

func (s store) figures(targetLabels model.LabelSet) Figures {
	all := scrapes{start: 10, end: 40, targetLabels: targetLabels}
	all.fetch(func(name string, since model.Time) model.Matrix {
		for _, stream := range s[name] {
			stream.Values = slices.DeleteFunc(stream.Values, func(p model.SamplePair) bool { return p.Timestamp < since })
		}
		return s[name]
	})
	return all.totals().figures()
}

func TestCountsAreExactAcrossARestart(t *testing.T) {
	for sign, restart := range map[string]func(store){
		"another counter falls": func(s store) { s.put(metrics.Misuse.String(), model.Metric{"kind": "size"}, 1, 1, 0, 0) },
		"a counter vanishes":    func(s store) { s.put(metrics.Misuse.String(), model.Metric{"kind": "size"}, 0, 0) },
		"the start time moves":  func(s store) { s.put(processStart, nil, 1000, 1000.5, 1025, 1025) },
	} {
		s := store{}
		restart(s)
		s.put(metrics.RequestedChunks.String(), nil, 100, 110, 150, 190)
		s.put(metrics.ChunkQueries.String(), model.Metric{"tier": "10:obj"}, -1, 2, 2, 3)
		s.put(metrics.ChunkQueries.String(), model.Metric{"tier": "2:fs"}, 7, 7, 7, 7)
		s.put(metrics.CapacityMisses.String(), model.Metric{"chunks": "32"}, 0, 0, 0, 50)
		f := s.figures(nil)
		assert.Equal(t, 1, *f.Restarts, sign)
		assert.Equal(t, 200.0, *f.RequestedChunks, sign)
		assert.Equal(t, []any{"2:fs", 7.0, "10:obj", 5.0}, []any{f.Tiers[0].Label, f.Tiers[0].Queries, f.Tiers[1].Label, f.Tiers[1].Queries}, sign)
		assert.Equal(t, []Capacity{{Chunks: 32, HitRate: 0.75}}, f.CapacityCurve, sign)
		assert.Nil(t, f.HitRate, sign)
	}
}

func TestScrapesOfARestartWithOtherSizesAndTiersLeaveNothingStale(t *testing.T) {
	s := store{}
	for _, life := range []struct {
		chunks int
		tier   string
		unseen []float64
	}{{1000, "fs", nil}, {1500, "obj", []float64{-1, -1}}} {
		tracker := engine(t, life.chunks, life.tier)
		before := map[metrics.ID]float64{}
		for series := range tracker.Stats().All() {
			before[series.ID] = series.Value
		}
		miss(t, tracker, 500)
		for series := range tracker.Stats().All() {
			labels := model.Metric{}
			for name, value := range series.Labels() {
				labels[model.LabelName(name)] = model.LabelValue(value)
			}
			s.put(series.Metric.String(), labels, append(life.unseen, before[series.ID], series.Value)...)
		}
	}
	assertOnlyMisses(t, s.figures(nil))
}

func TestATargetsOwnClassLabelIsNotTakenForARequests(t *testing.T) {
	s := store{}
	s.put(metrics.PromptTokens.String(), model.Metric{"class": "gpu", "exported_class": "acme"}, 0, 0, 0, 8)
	assert.Equal(t, "acme", s.figures(model.LabelSet{"class": "gpu"}).Classes[0].Name)
}
