package capacity

import "github.com/tierstat/tierstat/internal/recency"

// nestedLRU simulates LRU caches of several sizes on one list, since each holds
// the newest keys of the next. A key's tag is the smallest cache that holds it.
type nestedLRU struct {
	list   *recency.List
	sizes  []int                        // ascending
	oldest [maxCapacities]recency.Entry // of each cache that is full
	filled int                          // how many caches are full
}

func newNestedLRU(sizes ...int) *nestedLRU {
	return &nestedLRU{list: recency.New(sizes[len(sizes)-1]), sizes: sizes}
}

// use runs keys through the caches, and adds each cache's misses to misses.
func (c *nestedLRU) use(keys []uint64, misses []uint64) {
	var missedIn [maxCapacities + 1]uint64 // keys by the number of caches that missed them
	for _, key := range keys {
		missedIn[c.useOne(key)]++
	}
	var total uint64
	for i := len(c.sizes) - 1; i >= 0; i-- {
		total += missedIn[i+1]
		misses[i] += total
	}
}

// useOne returns the number of caches that did not hold key.
func (c *nestedLRU) useOne(key uint64) int {
	list, missed := c.list, len(c.sizes)
	e, largest := list.Find(key), len(c.sizes)-1
	if e == recency.None {
		if c.filled > largest {
			list.Remove(list.Oldest())
		}
		list.Push(key)
	} else {
		missed = int(*list.Tag(e))
		if newer := list.Newer(e); c.oldest[missed] == e && newer != recency.None {
			c.oldest[missed] = newer
		}
		*list.Tag(e) = 0
		list.Use(e)
	}
	// Each full cache that missed hands its oldest key to the next larger one.
	for i, oldest := range c.oldest[:min(missed, c.filled, largest)] {
		*list.Tag(oldest) = uint32(i + 1)
		c.oldest[i] = list.Newer(oldest)
	}
	if c.filled <= largest && list.Len() == c.sizes[c.filled] {
		c.oldest[c.filled] = list.Oldest()
		c.filled++
	}
	return missed
}
