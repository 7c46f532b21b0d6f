package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tierstat/tierstat/jobs"
)

// printer stands in for a tiering.Job.
type printer string

func (p printer) Finish(r jobs.Result) { fmt.Println(p, "finished:", r.Err) }

func neverDone(context.Context, []string) (map[string]jobs.Result, error) { return nil, nil }

func ExamplePoller() {
	// A real back end would ask the storage about all the ids at once.
	backend := func(_ context.Context, open []int) (map[int]jobs.Result, error) {
		done := map[int]jobs.Result{}
		for _, id := range open {
			done[id] = jobs.Result{TransferTime: 3 * time.Millisecond}
		}
		return done, nil
	}
	poller, err := jobs.NewPoller(backend, jobs.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer poller.Close()

	// In a server, the last argument is tracker.StartCascade(tier, chunks).
	handle := poller.Submit(context.Background(), 7, printer("store"))
	result, err := handle.Wait(context.Background())
	fmt.Println(result.TransferTime, err)
	// Output:
	// store finished: <nil>
	// 3ms <nil>
}

func ExampleBackend() {
	var backend jobs.Backend[string] = func(context.Context, []string) (map[string]jobs.Result, error) {
		// One transfer failed, the others are still running, and the call worked.
		return map[string]jobs.Result{"a": {Err: errors.New("disk full")}}, nil
	}
	poller, err := jobs.NewPoller(backend, jobs.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer poller.Close()

	poller.Submit(context.Background(), "b", nil)
	_, err = poller.Submit(context.Background(), "a", nil).Wait(context.Background())
	fmt.Println(err, poller.Open(), poller.Err())
	// Output: disk full 1 <nil>
}

func ExampleConfig() {
	poller, err := jobs.NewPoller(neverDone, jobs.Config{JobTimeout: 10 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	defer poller.Close()

	_, err = poller.Submit(context.Background(), "a", nil).Wait(context.Background())
	fmt.Println(err)
	// Output: jobs: job timed out after 10ms
}

func ExampleHandle() {
	poller, err := jobs.NewPoller(neverDone, jobs.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer poller.Close()

	handle := poller.Submit(context.Background(), "a", nil)
	_, ended := handle.Result()
	fmt.Println(ended)
	handle.Cancel()
	result, ended := handle.Result()
	fmt.Println(ended, result.Err)
	// Output:
	// false
	// true context canceled
}

func ExampleFinisher() {
	poller, err := jobs.NewPoller(neverDone, jobs.Config{})
	if err != nil {
		log.Fatal(err)
	}
	var job jobs.Finisher = printer("promotion")
	poller.Submit(context.Background(), "a", job)
	poller.Close()
	// Output: promotion finished: jobs: poller is closed
}

func ExampleResult() {
	// A promotion of eight chunks that broke off after five.
	printer("promotion").Finish(jobs.Result{
		Err:          errors.New("connection reset"),
		Landed:       5,
		TransferTime: 2 * time.Millisecond,
	})
	// Output: promotion finished: connection reset
}

func ExampleResult_WithBytes() {
	// Six of the store's ten chunks of 4 MiB were there already.
	result := jobs.Result{TransferTime: 5 * time.Millisecond}.WithBytes(4 * 4 << 20)
	fmt.Println(result.Bytes())
	// Output: 16777216 true
}
