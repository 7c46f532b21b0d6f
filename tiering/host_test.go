package tiering_test

import (
	"container/list"
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

const chunkTokens = 16

// lru is one tier of a model host. Its front is the most recent.
type lru struct {
	tier, size int
	order      list.List
	at         map[lookup.Key]*list.Element
}

func newLRU(tier, size int) *lru {
	return &lru{tier: tier, size: size, at: map[lookup.Key]*list.Element{}}
}

// use makes keys the most recent, the first on top. It adds those that admit accepts.
func (c *lru) use(keys []lookup.Key, admit func(lookup.Key) bool) (stored, evicted []lookup.Key) {
	for _, key := range slices.Backward(keys) {
		if e := c.at[key]; e != nil {
			c.order.MoveToFront(e)
		} else if admit == nil || admit(key) {
			c.at[key], stored = c.order.PushFront(key), append(stored, key)
		}
	}
	for len(c.at) > c.size {
		evicted = append(evicted, c.remove(c.order.Back().Value.(lookup.Key)))
	}
	slices.Reverse(stored)
	return stored, evicted
}

func (c *lru) remove(key lookup.Key) lookup.Key {
	c.order.Remove(c.at[key])
	delete(c.at, key)
	return key
}

// A mistake is one way to wire a host wrongly, or one call to leave out.
type mistake string

// host is a prefix cache whose tiers each keep a copy. It reports all that it does,
// but for its mistakes.
type host struct {
	*tiering.MetricsTracker
	tiers    []*lru
	mistakes []mistake
	// admit, if it is set, chooses what the lowest tier stores.
	admit  func(lookup.Key) bool
	queued []queued
	slots  map[lookup.Key]lookup.Key
	free   []lookup.Key
}

type queued struct {
	tiering.Request
	keys []lookup.Key
}

// newHost takes the sizes of the device, the primary tier and a disk. Zero means none.
func newHost(t testing.TB, device, primary, disk int, changes ...func(*tiering.Config)) *host {
	config := tiering.Config{DeviceChunks: device, PrimaryChunks: primary, ChunkBytes: 1 << 20}
	h := &host{slots: map[lookup.Key]lookup.Key{}}
	for place, size := range []int{device, primary, disk} {
		if size > 0 {
			h.tiers = append(h.tiers, newLRU(place-1, size))
		}
	}
	if disk > 0 {
		config.Tiers = []tiering.Tier{{Type: "fs"}}
	}
	for _, change := range changes {
		change(&config)
	}
	var err error
	h.MetricsTracker, err = tiering.NewMetricsTracker(config)
	require.NoError(t, err)
	return h
}

func (h *host) makes(m mistake) bool { return slices.Contains(h.mistakes, m) }

func (h *host) holds(key lookup.Key) *lru {
	for _, c := range h.tiers {
		if c.at[key] != nil {
			return c
		}
	}
	return nil
}

func (h *host) serve(keys []lookup.Key) {
	request := h.NewRequest(context.Background())
	if h.makes("Touch on arrival") { // The queue is long, and later prompts overtake earlier ones.
		request.Touch(keys)
		if h.queued = append(h.queued, queued{request, keys}); len(h.queued) < 600 {
			return
		}
		next := int(keys[len(keys)-1] * 0x9e3779b97f4a7c15 >> 32 % 600)
		request, keys = h.queued[next].Request, h.queued[next].keys
		h.queued = slices.Delete(h.queued, next, next+1)
	}
	defer request.Finish()
	reuse, hits := tiering.Reuse{Tokens: len(keys)*chunkTokens + len(keys)%chunkTokens, Tiers: make([]int, 2)}, 0
	for ; hits < len(keys) && h.holds(keys[hits]) != nil; hits++ {
		if tier := h.holds(keys[hits]).tier; tier == tiering.Device {
			reuse.Device += chunkTokens
		} else {
			reuse.Tiers[tier] += chunkTokens
		}
	}
	reuse.Tiers = reuse.Tiers[:max(0, h.tiers[len(h.tiers)-1].tier+1)]
	if h.makes("slots as keys") {
		h.serveBySlots(request, reuse, keys, hits)
		return
	}
	reuse.Computed = keys[hits:]
	h.touch(request, keys, hits)
	storesFirst := h.makes("stores before Served") || h.makes("Touch after the stores")
	if storesFirst {
		h.store(keys)
	}
	if h.makes("Touch after the stores") {
		request.Touch(keys)
	}
	h.served(request, reuse, keys)
	if !storesFirst {
		h.store(keys)
	}
}

func (h *host) touch(request tiering.Request, keys []lookup.Key, hits int) {
	switch {
	case h.makes("no Touch"), h.makes("Touch after the stores"):
	case h.makes("Touch with other keys"):
		request.Touch(renamed(keys))
	case h.makes("Touch with the misses"):
		request.Touch(keys[hits:])
	case h.makes("Touch with each step's chunks"):
		for step := range slices.Chunk(keys, 8) {
			request.Touch(step)
		}
	case h.makes("a request for each step"):
		request.Touch(keys)
		for range (len(keys) - hits) / 16 {
			touch(h.MetricsTracker, keys)
		}
	default:
		request.Touch(keys)
	}
}

func (h *host) served(request tiering.Request, reuse tiering.Reuse, keys []lookup.Key) {
	switch {
	case h.makes("no Served"):
		return
	case h.makes("no Computed"):
		reuse.Computed = nil
	case h.makes("the whole prompt as Computed"):
		reuse.Computed = keys
	case h.makes("other keys as Computed"):
		reuse.Computed = renamed(reuse.Computed)
	case h.makes("Finish before Served"):
		request.Finish()
	case h.makes("Tiers like Config.Tiers"):
		reuse.Tiers = reuse.Tiers[1:]
	}
	if h.makes("Reuse in chunks") {
		for i := range reuse.Tiers {
			reuse.Tiers[i] /= chunkTokens
		}
	}
	request.Served(reuse)
}

func renamed(keys []lookup.Key) (others []lookup.Key) {
	for _, key := range keys {
		others = append(others, ^key)
	}
	return others
}

// serveBySlots names each chunk by where the primary tier keeps it.
func (h *host) serveBySlots(request tiering.Request, reuse tiering.Reuse, keys []lookup.Key, hits int) {
	slotsOf := func(keys []lookup.Key) (slots []lookup.Key) {
		for _, key := range keys {
			slots = append(slots, h.slots[key])
		}
		return slots
	}
	stored, evicted := h.tiers[0].use(keys, nil)
	h.free = append(h.free, slotsOf(evicted)...)
	for _, key := range stored {
		if h.slots[key] = lookup.Key(len(h.slots)); len(h.free) > 0 {
			h.slots[key], h.free = h.free[0], h.free[1:]
		}
	}
	request.Touch(slotsOf(keys))
	h.ChunksEvicted(slotsOf(evicted))
	reuse.Computed = slotsOf(keys[hits:])
	request.Served(reuse)
	h.ChunksStored(tiering.Primary, slotsOf(stored))
}

func (h *host) store(keys []lookup.Key) {
	for i, c := range h.tiers {
		var admit func(lookup.Key) bool
		if i == len(h.tiers)-1 {
			admit = h.admit
		}
		stored, evicted := c.use(keys, admit)
		if h.makes("other keys as contents") {
			stored, evicted = renamed(stored), renamed(evicted)
		}
		if !h.makes("no contents") && !h.makes("only evictions") {
			h.ChunksStored(c.tier, stored)
		}
		switch {
		case h.makes("no contents"), h.makes("evictions never"):
		case h.makes("evictions for the wrong tier"):
			h.ChunksLost(h.tiers[len(h.tiers)-1].tier, evicted, tiering.Evicted)
		case h.makes("evictions twice"):
			h.ChunksLost(c.tier, evicted, tiering.Evicted)
			fallthrough
		default:
			h.ChunksLost(c.tier, evicted, tiering.Evicted)
		}
		usage := tiering.Usage{Chunks: int64(len(c.at)), CapacityChunks: int64(c.size)}
		switch {
		case h.makes("no usage"):
			continue
		case h.makes("usage and capacity in tokens"):
			usage.CapacityChunks *= chunkTokens
			fallthrough
		case h.makes("usage in tokens"):
			usage.Chunks *= chunkTokens
		}
		h.SetUsage(c.tier, usage)
	}
}

func (h *host) clear() {
	for i, c := range h.tiers {
		h.tiers[i] = newLRU(c.tier, c.size)
		h.TierCleared(c.tier)
	}
}

// lose takes keys out of every tier.
func (h *host) lose(keys []lookup.Key, why tiering.Loss) {
	for _, c := range h.tiers {
		held := slices.DeleteFunc(slices.Clone(keys), func(key lookup.Key) bool { return c.at[key] == nil })
		for _, key := range held {
			c.remove(key)
		}
		h.ChunksLost(c.tier, held, why)
	}
}

// chats gives the prompts of conversations that grow by turns, of which so many are open.
func chats(seed uint64, open int) func() []lookup.Key {
	random, texts := rand.New(rand.NewPCG(seed, 9)), int(seed)<<24
	type chat struct{ text, length int }
	all := make([]chat, open)
	return func() []lookup.Key {
		c := &all[random.IntN(open)]
		if c.length == 0 || random.IntN(6) == 0 {
			texts++
			*c = chat{texts, 4 + random.IntN(20)}
		}
		c.length += 1 + random.IntN(4)
		return prompt(c.text, c.length)
	}
}

func (h *host) run(requests int, next func() []lookup.Key) metrics.Snapshot {
	for range requests {
		h.serve(next())
	}
	return h.TakeStats()
}

func hitRate(s metrics.Snapshot) float64 {
	rate, _ := s.HitRate()
	return rate
}

func shareOf(s metrics.Snapshot, cause string) float64 {
	return s.Value(metrics.ComputedChunks, cause) / s.Value(metrics.ComputedChunks)
}
