package tiering_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

func ExampleFleet() {
	fleet, err := tiering.NewFleet(tiering.FleetConfig{})
	if err != nil {
		log.Fatal(err)
	}
	keys := make([]lookup.Key, 100)
	for i := range keys {
		keys[i] = lookup.Key(i)
	}
	// A round-robin router sends the same prompt to each of four engines.
	for range 4 {
		engine, err := tiering.NewMetricsTracker(tiering.Config{DeviceChunks: 1000, Fleet: fleet})
		if err != nil {
			log.Fatal(err)
		}
		defer engine.LeaveFleet()
		request := engine.NewRequest(context.Background())
		request.Touch(keys)
		request.Served(tiering.Reuse{Tokens: 1600, Computed: keys})
		engine.ChunksStored(tiering.Device, keys)
		request.Finish()
	}
	for _, finding := range fleet.Stats().Findings() {
		fmt.Println(finding.Remedy, finding.Gain)
	}
	// Output: routing 0.75
}

func ExamplePrefill() {
	prefill := tiering.Prefill{Keys: []lookup.Key{1, 2, 3, 4}, Tokens: 70, ChunkTokens: 16}
	prefill.Found(tiering.Device, 0, 1)  // at admission
	prefill.Found(tiering.Primary, 1, 2) // a step later, when the load has ended
	fmt.Printf("%+v\n", prefill.Reuse()) // for Served
	// Output: {Tokens:70 Device:16 Tiers:[32] Computed:[4] Class:}
}
