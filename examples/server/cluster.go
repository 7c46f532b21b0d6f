package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/page"
	"github.com/tierstat/tierstat/tiering"
)

const (
	roundRobin = "round-robin"
	byPrefix   = "prefix"
	maxEngines = 64
)

// cluster is the server's caches, one for each engine, and the router before them.
type cluster struct {
	// Source is the one cache's tracker, or else the fleet of them all.
	metrics.Source
	caches  []*kvcache.Cache
	routing string

	mu     sync.Mutex
	routed []int // the requests that each cache has had
	total  int
}

func openCluster(config kvcache.Config, engines int, routing string) (*cluster, error) {
	c := &cluster{routing: routing, routed: make([]int, engines)}
	if engines > 1 {
		fleet, err := tiering.NewFleet(tiering.FleetConfig{})
		if err != nil {
			return nil, err
		}
		config.Fleet, c.Source = fleet, fleet
	}
	for range engines {
		cache, err := kvcache.Open(config)
		if err != nil {
			return nil, errors.Join(err, c.close())
		}
		c.caches = append(c.caches, cache)
		config.Faults.Notify = nil // The disks' faults come together, so one tells of them all.
	}
	if engines == 1 {
		c.Source = c.caches[0].Tracker()
	}
	return c, nil
}

// route chooses the cache for a prompt.
func (c *cluster) route(keys []lookup.Key) *kvcache.Cache {
	c.mu.Lock()
	defer c.mu.Unlock()
	chosen := c.total % len(c.caches)
	if c.routing == byPrefix && len(c.caches) > 1 {
		chosen = c.longestPrefix(keys)
	}
	c.routed[chosen]++
	c.total++
	return c.caches[chosen]
}

// longestPrefix passes over an engine that has had 1.25 times its share, or a popular
// system prompt would draw every request to the first engine that saw it.
func (c *cluster) longestPrefix(keys []lookup.Key) (chosen int) {
	chosen = slices.Index(c.routed, slices.Min(c.routed))
	longest := c.caches[chosen].Holds(keys)
	for i, cache := range c.caches {
		if 4*c.routed[i]*len(c.caches) > 5*c.total {
			continue
		}
		if held := cache.Holds(keys); held > longest {
			chosen, longest = i, held
		}
	}
	return chosen
}

func (c *cluster) requests() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

// engines lists the members for the page. A lone engine is no fleet.
func (c *cluster) engines() (engines []page.Engine) {
	for i, cache := range c.caches {
		if len(c.caches) > 1 {
			engines = append(engines, page.Engine{Name: "engine " + strconv.Itoa(i), Source: cache.Tracker()})
		}
	}
	return engines
}

func (c *cluster) clear() {
	for _, cache := range c.caches {
		cache.Clear()
	}
}

// clearEvery clears the caches until ctx ends. It does nothing if the period is zero.
func (c *cluster) clearEvery(ctx context.Context, period time.Duration) {
	for ticks := time.Tick(period); ; c.clear() {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (c *cluster) drain(ctx context.Context) (err error) {
	for _, cache := range c.caches {
		err = errors.Join(err, cache.Drain(ctx))
	}
	return err
}

func (c *cluster) close() (err error) {
	for _, cache := range c.caches {
		err = errors.Join(err, cache.Close())
	}
	return err
}
