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

	for _, prompt := range []kvcache.Prompt{
		{Keys: []uint64{1, 2, 3}},
		{Keys: []uint64{7, 8, 9}},
		{Keys: []uint64{1, 2, 3, 4}, Tokens: 2000, Class: "chat"},
	} {
		got, err := cache.ServePrompt(context.Background(), prompt)
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%d tokens: %d from RAM, %d from disk\n", got.Tokens, got.PrimaryTokens, got.DiskTokens)
	}
	if rate, known := cache.Tracker().Stats().HitRate(); known {
		fmt.Printf("hit rate: %.2f\n", rate)
	}
	// Output:
	// 1536 tokens: 0 from RAM, 0 from disk
	// 1536 tokens: 0 from RAM, 0 from disk
	// 2000 tokens: 512 from RAM, 1024 from disk
	// hit rate: 0.30
}
