package backpressure_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/tiering"
)

func ExampleEMA() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{
		Tiers:      []tiering.Tier{{Type: "fs", Backpressure: backpressure.Local()}},
		ChunkBytes: 1 << 20,
	})
	if err != nil {
		log.Fatal(err)
	}
	for range 4 {
		if !tracker.AdmitStore(1, 4) {
			fmt.Println("dropped")
			continue
		}
		fmt.Println("tried")
		tracker.StartCascade(1, 4).Finish(jobs.Result{Err: errors.New("disk full")})
	}
	// Output:
	// tried
	// tried
	// tried
	// dropped
}

func ExampleConfig() {
	_, err := backpressure.NewEMA(backpressure.Config{High: 0.02, Low: 0.05})
	fmt.Println(err)
	// Output: backpressure: Low is 0.05, must be positive and at most High
}

func ExamplePolicy() {
	detector, err := backpressure.NewEMA(backpressure.Config{Policy: backpressure.DropAll})
	if err != nil {
		log.Fatal(err)
	}
	for range 10 {
		detector.Observe(1<<20, 12*time.Millisecond, nil) // just above High
	}
	fmt.Println(detector.Admit(backpressure.Backlog{Stores: 1, Bytes: 1 << 20}))
	// Output: false
}

func ExampleBacklog() {
	detector := backpressure.Local()
	hung := backpressure.Backlog{Stores: 100, Bytes: 400 << 20, PrimaryBytes: 2000 << 20, Stalled: 2 * time.Second}
	fmt.Println("a probe:", detector.Admit(hung))
	fmt.Println("the next:", detector.Admit(hung))
	// Output:
	// a probe: true
	// the next: false
}

// waitLimit is a detector that bounds the wait of a store.
type waitLimit time.Duration

func (l waitLimit) Admit(b backpressure.Backlog) bool { return b.Queue.Wait < time.Duration(l) }
func (waitLimit) Observe(int64, time.Duration, error) {}
func (waitLimit) Latency() float64                    { return 0 }

func ExampleQueue() {
	queue := backpressure.Queue{Stores: 100, Wait: 5 * time.Second}
	fmt.Println(waitLimit(time.Second).Admit(backpressure.Backlog{Stores: 100, Queue: queue}))
	// Output: false
}

// byteLimit is a detector that bounds the bytes in flight and ignores latency.
type byteLimit int64

func (l byteLimit) Admit(b backpressure.Backlog) bool { return b.Bytes < int64(l) }
func (byteLimit) Observe(int64, time.Duration, error) {}
func (byteLimit) Latency() float64                    { return 0 }

func ExampleDetector() {
	var detector backpressure.Detector = byteLimit(1 << 30)
	fmt.Println(detector.Admit(backpressure.Backlog{Stores: 2, Bytes: 2 << 30}))
	// Output: false
}
