package watch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

const elsewhere = `computed_chunks_total\{cause="elsewhere"`

// sample is an engine that has a page if it has a model, and has stored one block if it has a block size.
type sample struct {
	model, topic   string
	blockTokens    int
	prompt, cached uint64
}

func watcherOf(t *testing.T, samples ...sample) *watcher {
	w := &watcher{roster: newRoster(kvevents.Config{}, 100), recorded: true}
	for i, s := range samples {
		e, err := w.roster.claim(t.Context(), identity{endpoint: fmt.Sprintf("e%02d", i)}, 0)
		require.NoError(t, err)
		if s.model != "" {
			e.describe(func(about *recording.Engine) { about.Model = s.model })
			e.count(kvevents.Counters{Engine: kvevents.VLLM, BlockTokens: 16, PromptTokens: s.prompt, DeviceTokens: s.cached})
		}
		if s.blockTokens > 0 {
			var batch kvevents.Batch
			require.NoError(t, batch.Decode(eventtest.Batch(eventtest.Stored("GPU", 1).With("block_size", s.blockTokens))))
			e.describe(func(about *recording.Engine) { about.Topic = []byte(s.topic) })
			require.NoError(t, e.feed(&batch, recording.Batch))
		}
	}
	return w
}

func TestEnginesFormOneFleetUnlessSomethingSaysOtherwise(t *testing.T) {
	for name, test := range map[string]struct {
		a, b     sample
		together bool
	}{
		"nothing differs":           {sample{blockTokens: 16}, sample{blockTokens: 16}, true},
		"block sizes":               {sample{blockTokens: 16}, sample{blockTokens: 32}, false},
		"topics":                    {sample{topic: "a", blockTokens: 16}, sample{topic: "b", blockTokens: 16}, false},
		"llm-d's pods":              {sample{topic: "kv@a@m", blockTokens: 16}, sample{topic: "kv@b@m", blockTokens: 16}, true},
		"llm-d's models":            {sample{topic: "kv@a@m", blockTokens: 16}, sample{topic: "kv@a@n", blockTokens: 16}, false},
		"models":                    {sample{model: "m", blockTokens: 16}, sample{model: "n", blockTokens: 16}, false},
		"topics of one model":       {sample{model: "m", topic: "a", blockTokens: 16}, sample{model: "m", topic: "b", blockTokens: 16}, false},
		"one has sent no batch yet": {sample{model: "m", topic: "a", blockTokens: 16}, sample{model: "m"}, true},
		"one has no prompt tokens":  {sample{model: "m", blockTokens: 16}, sample{topic: "kv@a@m", blockTokens: 16}, false},
	} {
		w := watcherOf(t, test.a, test.b)
		l := w.lineup()
		assert.Equal(t, test.together, len(l.fleets) == 1, name)
		shared := test.together && test.b.blockTokens > 0
		assert.Equal(t, shared, l.engines[1].observer.Stats().Value(metrics.ComputedChunks, "elsewhere") == 1, name)
	}
}

func TestALargeFleetListsTheEnginesThatStandOut(t *testing.T) {
	samples := []sample{{model: "m", prompt: 100_000, cached: 5000}, {model: "m", prompt: 300_000, cached: 120_000}, {model: "m", prompt: 10}}
	for range maxRows {
		samples = append(samples, sample{model: "m", prompt: 100_000, cached: 40_000})
	}
	var report strings.Builder
	watcherOf(t, samples...).printReport(&report)
	fleet, _, _ := strings.Cut(report.String(), "== e00")
	assert.Regexp(t, `^== Fleet of 19 engines: m(?s:.*)38\.2%`, fleet)
	assert.Regexp(t, `e00, rank 0 +5\.0% +5\.0% +-35\.0 points from the median\ne01.*much more traffic\ne02.*much less traffic\n3 of 19 engines stand out`, fleet)
}

func TestAFleetSaysWhenSomeOfItsEnginesSendNoEvents(t *testing.T) {
	w := watcherOf(t, sample{model: "m", prompt: 16, blockTokens: 16}, sample{model: "m"})
	w.roster.all()[1].count(kvevents.Counters{Engine: kvevents.VLLM, BlockTokens: 16, PromptTokens: 1_000_000})
	var report strings.Builder
	w.printReport(&report)
	assert.Regexp(t, `(?s)^== Fleet.*doubt \(silent_engine\).*\ne01.*doubt: silent_engine`, report.String())
}

func TestThePagesTotalLeavesOutEnginesWithoutAHitRate(t *testing.T) {
	w := watcherOf(t, sample{model: "m", prompt: 100, cached: 10}, sample{model: "m", prompt: 100, cached: 20}, sample{model: "n", prompt: 200, cached: 70},
		sample{blockTokens: 16})
	rate, _ := w.total().HitRate()
	assert.InDelta(t, 0.25, rate, 1e-9)
	assert.Zero(t, w.total().Value(metrics.ComputedChunks))
	assert.Contains(t, w.pageNotices()[0], "leaves out")
	assert.Len(t, w.pageFleets(), 1)
	assert.Len(t, w.pageEngines(), 4)
}

func TestAScrapeOfAFleetCountsNothingTwice(t *testing.T) {
	t.Parallel()
	c := start(t, "-bind", "0", "-sizes", "1000")
	bound := c.await(`tcp://(\S+): waiting for engines`)[1]
	for i, pod := range []string{"kv@a@<m>", "kv@b@<m>"} {
		dial(t, bound).send(eventtest.Numbered(pod, 0, eventtest.Batch(eventtest.Stored("GPU", 1, 2, 3))))
		c.expect(sums{received: float64(i + 1)})
	}
	c.expect(sums{
		"requested_chunks_total": 6, "computed_chunks_total": 6, elsewhere: 3, "capacity_misses_total": 6,
		`shared_capacity_requests_total\{chunks="1000",fleet="<m>, 16-token blocks",model_name="<m>"`: 6, "shared_capacity_misses_total": 3,
	})
	page := c.getPage("/")
	assert.Contains(t, page, "kv@b@&lt;m&gt;")
	assert.NotContains(t, page, "<m>")
}
