package kvcache_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tierstat/tierstat/examples/kvcache"
)

func Example() {
	config := kvcache.DefaultConfig()
	config.PrimaryChunks, config.Synchronous = 4, true
	cache, err := kvcache.Open(config)
	if err != nil {
		log.Fatal(err)
	}
	defer cache.Close()

	for _, keys := range [][]uint64{{1, 2, 3}, {7, 8, 9}, {1, 2, 3, 4}} {
		outcome, err := cache.Serve(context.Background(), keys)
		fmt.Printf("%+v %v\n", outcome, err)
	}
	fmt.Println("hits:", cache.Tracker().Stats().Hits())
	// Output:
	// {Chunks:3 PrimaryHits:0 DiskHits:0 Computed:3} <nil>
	// {Chunks:3 PrimaryHits:0 DiskHits:0 Computed:3} <nil>
	// {Chunks:4 PrimaryHits:1 DiskHits:2 Computed:1} <nil>
	// hits: 3
}
