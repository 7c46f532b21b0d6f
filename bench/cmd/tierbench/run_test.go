package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

func TestNoFlagsIsAShortRunInProcess(t *testing.T) {
	o, err := parseOptions(nil, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, 10*time.Second, o.plan.Duration)
	assert.Nil(t, o.target)
	assert.Empty(t, o.listen)
}

func TestTheRecordHasTheSizesThatLargeChunksGet(t *testing.T) {
	o, err := parseOptions([]string{"-chunk-bytes", "4194304"}, io.Discard)
	require.NoError(t, err)
	assert.Subset(t, o.config, map[string]string{"primary-chunks": "256", "disk-chunks": "2048"})
}

func TestARunPublishesEveryFile(t *testing.T) {
	t.Parallel()
	p := tierbench(t, 0, "-trace", smallTrace(t, 0), "-users", "1", "-cores", "4")
	run := p.results(t)
	assert.Regexp(t, `/tierbench-results/runs/small/run_date=\d{4}-\d\d-\d\d/run_ts=\d{10}/run_tag=untagged$`, filepath.ToSlash(string(run)))
	assert.FileExists(t, p.after(t, "Report:  "))
	assert.Equal(t, allFiles, filesUnder(t, string(run)))
	assert.Empty(t, filesUnder(t, p.temp))
	assert.NotContains(t, p.Output(), "\r", "no bar without a terminal")

	assert.Equal(t, object{"format_version": 2.0, "state": "completed", "exit_code": 0.0, "stats_generated": true}, run.json(t, "status.json"))
	_, request := run.row(t, "request")
	assert.Equal(t, []any{4.0, 0.0}, []any{request["requests"], request["failures"]})
	for _, name := range []string{"rate", "p50", "p90", "p99", "p99_9", "p99_99"} {
		assert.Positive(t, request[name].(float64), name)
	}
	_, primary := run.row(t, "request_from_primary")
	assert.Equal(t, 2.0, primary["requests"])
	row, summary := run.row(t, "summary")
	assert.Equal(t, request["rate"].(float64)/4, summary["rate_per_core"])
	assert.Positive(t, row["hardware"].(object)["memory_bytes"])

	server := run.json(t, "server_summary.json")
	assert.Equal(t, []any{"tracker", 12.0, 5.0}, []any{server["source"], server["requested_chunks"], server["hits"]})
	assert.Subset(t, server, object{"prompt_tokens": 12 * 512.0, "cached_tokens": 5 * 512.0, "hit_rate": 5.0 / 12, "primary_chunks": 2500.0})
	assert.Equal(t, []any{object{"cause": "new", "chunks": 7.0, "share": 1.0}}, server["causes"])
	assert.Subset(t, server["contents"].([]any)[0], object{"tier": "0:primary", "fullness": 7.0 / 2500, "stored": 7.0, "evicted": 0.0})
	assert.Len(t, server["capacity_curve"], 9)
	assert.Equal(t, object{"chunks": 625.0, "hit_rate": 5.0 / 12, "lower_bound": true}, server["capacity_curve"].([]any)[0])
	assert.Equal(t, "4", run.sheet(t, "stats.csv")[0]["requests"])
	assert.Subset(t, run.sheet(t, "stats_history.csv")[0], map[string]string{
		"hits_0:primary": "5", "prompt_tokens": "6144", "cached_tokens_0:primary": "2560", "computed_new": "7", "fullness_0:primary": "0.0028", "fault": "",
	})
	assert.Empty(t, run.sheet(t, "failures.csv"))
	assert.Len(t, run.sheet(t, "traces.txt"), 4)
	assert.True(t, strings.HasPrefix(run.text(t, "traces.txt"), "time\tname\tduration_ms\tlatency_source\ttrace_id\terr\n"))
	assert.Regexp(t, `^\S+ configuration:\n(\S+   -.*\n)*\S+   -primary-chunks +2500\n`, run.text(t, "logs.txt"))
}

func TestSizesAndFaultsReachTheCache(t *testing.T) {
	t.Parallel()
	run := tierbench(t, 0, "-workload", "prefixes", "-rate", "200", "-duration", "300ms", "-primary-chunks", "400", "-fault", "full").results(t)
	_, request := run.row(t, "request")
	assert.Equal(t, 60.0, request["requests"])
	assert.Equal(t, "planned_start", run.sheet(t, "traces.txt")[0]["latency_source"])
	server := run.json(t, "server_summary.json")
	assert.Positive(t, server["tiers"].([]any)[1].(object)["cascade_failures"])
	assert.Equal(t, 100.0, server["capacity_curve"].([]any)[0].(object)["chunks"])
	assert.Equal(t, "full", run.sheet(t, "stats_history.csv")[0]["fault"])
	assert.Regexp(t, `<text class="band"[^>]*>full<`, run.text(t, "report.html"))
	assert.Contains(t, run.text(t, "report.html"), ">new </i>", "each second keeps enough to name its causes")
}

func TestEachClassHasItsHitRateAndStaysText(t *testing.T) {
	t.Parallel()
	const odd = "=1+1 <b>\x1b[2J"
	p := tierbench(t, 0, "-trace", classTrace(t, odd), "-users", "1")
	assert.Contains(t, p.Output(), "hit rate 32.0% of 800 tokens (0:primary 32.0%, 1:fs 0.0%)")
	assert.Regexp(t, `\n  =1\+1 <b>\\x1b\[2J +42.7% of 600 tokens .*\n  tenant-b +0.0% of 200 tokens`, p.Output())

	run := p.results(t)
	assert.Subset(t, run.json(t, "server_summary.json")["classes"].([]any)[0], object{"class": odd, "hit_rate": 256.0 / 600})
	assert.Contains(t, run.sheet(t, "hit_rates.csv"), map[string]string{
		"tag": "untagged", "test_name": "small", "class": "'" + odd, "tier": "0:primary",
		"prompt_tokens": "600", "cached_tokens": "256", "hit_rate": "0.4266666666666667",
	})
	assert.Contains(t, run.text(t, "report.html"), "1 &lt;b&gt;")
	_, compared := compareRuns(string(run), string(run))
	assert.Regexp(t, `\nclass tenant-b\n  hit rate +0.0% +0.0% +same\n  from 0:primary `, compared)
	assert.NotContains(t, p.Output()+compared+run.text(t, "logs.txt"), "\x1b")
}

func TestATargetWithoutATrackerHasNoHitRate(t *testing.T) {
	t.Parallel()
	p := tierbench(t, 0, "-trace", smallTrace(t, 0), "-target", serve(t, func(http.ResponseWriter, *http.Request) {}))
	assert.Contains(t, p.Output(), "hit rate unknown")
	run := p.results(t)
	assert.Subset(t, run.json(t, "server_summary.json"), object{"hit_rate": nil, "prompt_tokens": nil, "classes": nil})
	assert.Empty(t, run.sheet(t, "hit_rates.csv"))
	assert.Subset(t, run.sheet(t, "stats_history.csv")[0], map[string]string{"hit_rate": ""})
}

func TestNamesAndTagsStayTextAndInsideDest(t *testing.T) {
	t.Parallel()
	for _, label := range []string{"..", "../../x", "=1+1", "<u>\"é,\n'世\\"} {
		p := tierbench(t, 0, "-trace", smallTrace(t, 0), "-name", label, "-tag", label, "-dest", "a/b")
		files := filesUnder(t, p.dir)
		assert.Len(t, files, len(allFiles))
		for _, path := range files {
			assert.Regexp(t, `^a/b/runs/[^/]+/run_date=[^/]+/run_ts=\d+/run_tag=[^/]+/[^/]+$`, path)
		}
		run := p.results(t)
		row, _ := run.row(t, "request")
		assert.Equal(t, []any{label, label}, []any{row["test_name"], row["tag"]})
		for _, sheet := range []string{"stats.csv", "stats_history.csv"} {
			cells, want := run.sheet(t, sheet)[0], strings.Replace(label, "=", "'=", 1)
			assert.Equal(t, []string{want, want}, []string{cells["test_name"], cells["tag"]})
		}
		assert.NotContains(t, run.text(t, "report.html"), "<u>")
		assert.Regexp(t, `^(\d{4}-.*\n)+$`, run.text(t, "logs.txt"))
	}
}

func TestARunWithoutMeasurementsFailsUnlessAllowed(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"-trace", write(t, "")}, {"-trace", smallTrace(t, 0), "-target", hangUp(t)}} {
		p := tierbench(t, 1, args...)
		assert.Contains(t, p.Output(), "-allow-empty-stats")
		status := p.results(t).json(t, "status.json")
		assert.Equal(t, []any{1.0, false}, []any{status["exit_code"], status["stats_generated"]})

		run := tierbench(t, 0, append(args, "-allow-empty-stats")...).results(t)
		assert.Equal(t, false, run.json(t, "status.json")["stats_generated"])
		assert.Equal(t, allFiles, filesUnder(t, string(run)))
	}
}

func TestCredentialsAreSentAndNeverPublished(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		served := r.URL.Path == "/requests" && posts.Add(1) != 3
		if user != "secret1" || password != "secret2" || r.FormValue("key") != "secret3" || !served {
			http.Error(w, user+password+r.URL.String(), http.StatusTeapot)
		}
	})
	url = strings.Replace(url, "//", "//secret1:secret2@", 1) + "?key=secret3"
	p := tierbench(t, 0, "-trace", smallTrace(t, 0), "-target", url, "-prometheus-url", url)
	run := p.results(t)
	_, request := run.row(t, "request")
	assert.Equal(t, []any{4.0, 1.0}, []any{request["requests"], request["failures"]})
	failure := run.sheet(t, "failures.csv")[0]
	assert.Equal(t, []string{"HTTP 418 I'm a teapot", "1"}, []string{failure["cause"], failure["count"]})
	assert.NotContains(t, p.Output(), "secret")
	for _, name := range allFiles {
		assert.NotContains(t, run.text(t, name), "secret", name)
	}
}

func TestAnUnreachablePrometheusGivesNullsWithoutTheWait(t *testing.T) {
	t.Parallel()
	p := tierbench(t, 0, "-trace", smallTrace(t, 0), "-users", "1", "-listen", "127.0.0.1:0", "-prometheus-url", hangUp(t))
	assert.NotContains(t, p.Output(), "waiting")
	assert.Contains(t, p.Output(), "warning: no figures from Prometheus")
	server := p.results(t).json(t, "server_summary.json")
	assert.Subset(t, server, object{"source": "prometheus", "hits": nil, "hit_rate": nil, "tiers": nil})
	assert.Equal(t, 5.0, server["direct"].(object)["hits"])
}

func TestTroubleIsFoundBeforeTheRun(t *testing.T) {
	t.Parallel()
	file := write(t, "not a trace")
	for _, c := range []struct {
		code    int
		message string
		args    []string
	}{
		{1, "cannot write to -dest", []string{"-dest", filepath.Join(file, "x")}},
		{1, "line 1", []string{"-trace", file}},
		{1, "cannot open the cache", []string{"-dir", file}},
		{1, "-listen: ", []string{"-listen", strings.TrimPrefix(hangUp(t), "http://")}},
		{2, "needs -fault slow", []string{"-fault", "hung", "-fault-delay", "1s"}},
		{2, "cannot vary one user", []string{"-users", "1", "-shape", "ramp"}},
		{2, "-dest: want a folder or gs://", []string{"-dest", "s3://bucket"}},
		{2, "-name: it is too long", []string{"-name", strings.Repeat("/", 81)}},
		{2, "want constant, ramp", []string{"-shape", "wave"}},
		{2, "unknown workload", []string{"-workload", "x"}},
		{2, "-duration must be positive", []string{"-duration", "0"}},
		{2, "give it to the server", []string{"-target", hangUp(t), "-fault", "slow"}},
		{2, "unexpected argument", []string{"run"}},
	} {
		p := tierbench(t, c.code, c.args...)
		assert.Contains(t, p.Output(), c.message)
		assert.NotContains(t, p.Output(), "closed loop")
		assert.Empty(t, filesUnder(t, p.dir))
	}
}

func TestARunIsPublishedWithoutATemporaryFolder(t *testing.T) {
	t.Parallel()
	p := prepare(t, "-trace", smallTrace(t, 0), "-disk-chunks", "0")
	require.NoError(t, os.Remove(p.temp))
	p.start(t)
	assert.Len(t, filesUnder(t, p.exits(t, 0).dir), len(allFiles))
}

func TestUnreadableHardwareFactsAreAWarning(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux do the facts come from files")
	}
	p := prepare(t, "-trace", smallTrace(t, 0))
	p.cmd.Env = append(p.cmd.Env, "HOST_PROC="+t.TempDir()) // gopsutil's /proc
	run := p.start(t).exits(t, 0).results(t)
	assert.Equal(t, allFiles, filesUnder(t, string(run)))
	assert.Contains(t, run.json(t, "status.json")["warnings"].([]any)[0], "hardware facts: ")
	row, summary := run.row(t, "summary")
	assert.Equal(t, "", row["hardware"].(object)["cpu_model"])
	assert.Equal(t, 4.0, summary["requests"])
	assert.Positive(t, summary["rate_per_core"])
}

func TestAReportThatCannotBeDrawnCostsNoOtherFile(t *testing.T) {
	t.Parallel()
	draw := func(*results.Run) []byte { panic("no ink") }
	o, err := parseOptions([]string{"-trace", smallTrace(t, 0), "-dest", t.TempDir(), "-dir", t.TempDir()}, io.Discard)
	require.NoError(t, err)
	var printed strings.Builder
	code, err := execute(o, interrupts{t.Context(), t.Context(), t.Context()}, draw, &printed, &journal{console: io.Discard})
	require.NoError(t, err)
	assert.Zero(t, code)

	// A line about the report would follow this one, and spoil the path.
	_, folder, _ := strings.Cut(strings.TrimSpace(printed.String()), "Results: ")
	others := slices.DeleteFunc(slices.Clone(allFiles), func(name string) bool { return name == "report.html" })
	assert.Equal(t, others, filesUnder(t, folder))
	assert.Subset(t, runFolder(folder).json(t, "status.json"), object{"stats_generated": true, "warnings": []any{"report.html: panic: no ink"}})
}
