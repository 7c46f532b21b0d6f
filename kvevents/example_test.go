package kvevents_test

import (
	"fmt"
	"log"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/tiering"
)

// payloads stands for the last frame of each message from an engine.
var payloads = [][]byte{
	eventtest.Batch(eventtest.Stored("GPU", 1, 2, 3), eventtest.Offloaded("CPU", 1, 2, 3)),
	eventtest.Batch(eventtest.Removed("GPU", 3, 2, 1)),
	eventtest.Batch(eventtest.Stored("GPU", 1, 2, 9)),
}

func ExampleObserver() {
	observer, err := kvevents.NewObserver(kvevents.Config{})
	if err != nil {
		log.Fatal(err)
	}
	for _, payload := range payloads {
		if err := observer.Feed(payload); err != nil {
			log.Print(err)
		}
	}
	cpu := observer.Stats().Tier(tiering.Primary)
	fmt.Printf("The CPU holds %d blocks, and has saved %d tokens.\n", cpu.Usage.Chunks, cpu.CachedTokens)
	// Output: The CPU holds 3 blocks, and has saved 32 tokens.
}

func ExampleConfig() {
	observer, err := kvevents.NewObserver(kvevents.Config{CurveBytes: []int64{64 << 30}, TokenBytes: 128 << 10})
	if err != nil {
		log.Fatal(err)
	}
	for _, payload := range payloads {
		if err := observer.Feed(payload); err != nil {
			log.Print(err)
		}
	}
	point := observer.Stats().CapacityCurve()[0]
	fmt.Printf("64 GiB is %d blocks, and would supply %.0f%% of what the GPU lacks.\n", point.Chunks, 100*point.HitRate)
	// Output: 64 GiB is 32768 blocks, and would supply 33% of what the GPU lacks.
}

func ExampleBatch() {
	observers := map[int]*kvevents.Observer{}
	var batch kvevents.Batch
	for _, payload := range payloads {
		if err := batch.Decode(payload); err != nil {
			log.Print(err)
			continue
		}
		if observers[batch.Rank()] == nil {
			observers[batch.Rank()], _ = kvevents.NewObserver(kvevents.Config{})
		}
		if err := observers[batch.Rank()].Observe(&batch); err != nil {
			log.Print(err)
		}
	}
	fmt.Println("Blocks that rank 0 lacked:", observers[0].Stats().Requested())
	// Output: Blocks that rank 0 lacked: 6
}
