package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

// bucket is an empty bucket on a fake server.
type bucket struct {
	// Location is gs:// and its name.
	Location string
	// Refuse makes every call fail, as it does once a permission is revoked.
	Refuse atomic.Bool
}

// interference may answer a call in place of the bucket, or pass it on.
type interference func(w http.ResponseWriter, r *http.Request, bucket http.Handler)

// startBucket points STORAGE_EMULATOR_HOST at the server until the test ends, so that
// neither the test nor its child processes look for Google. A parallel test
// cannot call it.
func startBucket(t *testing.T) *bucket {
	return startBucketBehind(t, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) { bucket.ServeHTTP(w, r) })
}

func startBucketBehind(t *testing.T, interfere interference) *bucket {
	bucket, front := &bucket{Location: "gs://results"}, httptest.NewUnstartedServer(nil)
	host := front.Listener.Addr().String()
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, Scheme: "http", PublicHost: host, ExternalURL: "http://" + host})
	require.NoError(t, err)
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "results"})
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if bucket.Refuse.Load() {
			http.Error(w, "access denied", http.StatusForbidden)
			return
		}
		interfere(w, r, server.HTTPHandler())
	})
	front.Start()
	t.Cleanup(server.Stop)
	t.Cleanup(front.Close)
	t.Setenv("STORAGE_EMULATOR_HOST", host)
	return bucket
}

func TestRunsInOneSecondGetFoldersOfTheirOwn(t *testing.T) {
	id := results.ID{Name: "v1.2", Tag: "a/b", Time: time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)}
	for _, location := range []string{filepath.Join(t.TempDir(), "new"), startBucket(t).Location + "/a b"} {
		paths, want := make([]string, 6), make([]string, 6)
		var runs sync.WaitGroup
		for i := range paths {
			want[i] = fmt.Sprintf("%s/runs/v1.2/run_date=2026-03-04/run_ts=177262560%d/run_tag=a%%2Fb", filepath.ToSlash(location), i)
			runs.Go(func() {
				if folder, err := results.Claim(t.Context(), location, id); assert.NoError(t, err) {
					paths[i] = filepath.ToSlash(folder.Path(""))
					assert.NoError(t, folder.Close())
				}
			})
		}
		runs.Wait()
		assert.ElementsMatch(t, want, paths)
	}
}

func TestABucketTakesRuns(t *testing.T) {
	bucket := startBucket(t)
	args := []string{"-trace", smallTrace(t, 0), "-users", "1", "-dest", bucket.Location + "/ci/", "-tag", "a/b"}
	first, second := tierbench(t, 0, args...), tierbench(t, 0, args...)
	assert.Regexp(t, `^gs://results/ci/runs/small/run_date=.*/run_tag=a%2Fb$`, first.results(t))
	assert.NotEqual(t, first.results(t), second.results(t))
	assert.Empty(t, filesUnder(t, first.temp))
	assert.Regexp(t, `hit rate +41.7% +41.7% +same`, tierbench(t, 0, "compare", string(first.results(t)), second.after(t, "Report:  ")).Output())

	assert.Contains(t, tierbench(t, 1, "-dest", "gs://absent").Output(), "cannot write to -dest")
}

func TestAFailedUploadLeavesTheFilesOnLocalDisk(t *testing.T) {
	bucket := startBucket(t)
	target := serve(t, func(http.ResponseWriter, *http.Request) { bucket.Refuse.Store(true) })
	p := tierbench(t, 1, "-trace", smallTrace(t, 0), "-target", target, "-dest", bucket.Location)
	kept := runFolder(p.after(t, "The files are in "))
	assert.Equal(t, allFiles, filesUnder(t, string(kept)))
	assert.Subset(t, kept.json(t, "status.json"), object{"exit_code": 1.0, "stats_generated": true})
	tierbench(t, 0, "compare", string(kept), string(kept))
}

func TestAnUploadIsRetriedAndTheStatusChangesOnceASecond(t *testing.T) {
	var mu sync.Mutex
	calls := map[string]int{}
	var statusWrites []time.Time
	bucket := startBucketBehind(t, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		name := r.URL.Query().Get("name")
		calls[name]++
		switch file := path.Base(name); {
		case file == "stats.csv" && calls[name] == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case file == "report.html" && calls[name] == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case file == "status.json":
			answer := w
			if calls[name] == 1 { // the claim is stored, but its answer is lost
				answer = httptest.NewRecorder()
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			if calls[name] != 2 { // the retry is refused, and changes nothing
				statusWrites = append(statusWrites, time.Now())
			}
			bucket.ServeHTTP(answer, r)
		default:
			bucket.ServeHTTP(w, r)
		}
	})
	run := string(tierbench(t, 0, "-trace", smallTrace(t, 0), "-dest", bucket.Location).results(t))
	tierbench(t, 0, "compare", run, run)

	mu.Lock()
	defer mu.Unlock()
	delete(calls, "")
	assert.Len(t, calls, len(allFiles), "one folder was claimed")
	require.Len(t, statusWrites, 3)
	for i := 1; i < len(statusWrites); i++ {
		assert.GreaterOrEqual(t, statusWrites[i].Sub(statusWrites[i-1]), time.Second)
	}
}

func TestARefusalIsNotTakenForAMissingRun(t *testing.T) {
	bucket := startBucket(t)
	run := bucket.Location + "/run"
	assert.Contains(t, tierbench(t, 1, "compare", run, run).Output(), "no status.json")
	bucket.Refuse.Store(true)
	assert.Contains(t, tierbench(t, 1, "compare", run, run).Output(), "status.json: no permission")
	assert.Contains(t, tierbench(t, 1, "-dest", run).Output(), "no permission")
}
