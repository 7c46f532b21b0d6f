package tiering

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
)

const (
	maxClasses    = 64
	maxClassBytes = 128
)

// class counts the tokens of the requests with one label.
type class struct {
	label string
	// tokens has a stretch for each shard, which that shard's lock guards: the
	// prompt tokens, the cached ones of each place, and padding.
	tokens []wide.Uint
	places int
}

// classPadding is a cacheLine of sums.
const classPadding = len(cacheLine{}) / 16

func (c *class) tokensOf(sh *shard) []wide.Uint {
	return c.tokens[sh.index*(1+c.places+classPadding):][:1+c.places]
}

// drain moves the shard's tokens into totals, which has the same layout.
func (c *class) drain(sh *shard, totals []wide.Uint) {
	own := c.tokensOf(sh)
	for i := range own {
		totals[i], own[i] = totals[i].Plus(own[i]), wide.Uint{}
	}
}

// classes finds the class of a name without a lock.
type classes struct {
	shards, places int
	seed           maphash.Seed
	known          atomic.Pointer[classList] // replaced whole when a name is added
}

type classList struct {
	all []*class // the default class first
	// byName is keyed by a hash, so that it keeps none of the host's text.
	byName map[uint64]*class
	named  int // the names that count towards maxClasses
	other  *class
}

func (c *classes) init(shards, places int) {
	c.shards, c.places, c.seed = shards, places, maphash.MakeSeed()
	c.known.Store(c.with(classList{byName: map[uint64]*class{}}, maphash.String(c.seed, metrics.DefaultClass), metrics.DefaultClass))
}

func (c *classes) find(name string) *class {
	for {
		list := c.known.Load()
		if name == "" {
			return list.all[0]
		}
		hash := maphash.String(c.seed, name)
		if found := list.byName[hash]; found != nil {
			return found
		}
		switch {
		case name == metrics.OtherClass || list.named < maxClasses:
			c.known.CompareAndSwap(list, c.with(*list, hash, classLabel(name)))
		case list.other != nil:
			return list.other
		default:
			name = metrics.OtherClass
		}
	}
}

// with returns a copy of list that knows one more name.
func (c *classes) with(list classList, hash uint64, label string) *classList {
	i := slices.IndexFunc(list.all, func(known *class) bool { return known.label == label })
	if i < 0 {
		i = len(list.all)
		list.all = append(slices.Clip(list.all), &class{label, make([]wide.Uint, c.shards*(1+c.places+classPadding)), c.places})
	}
	list.byName = maps.Clone(list.byName)
	list.byName[hash] = list.all[i]
	if label == metrics.OtherClass {
		list.other = list.all[i]
	} else if label != metrics.DefaultClass {
		list.named++
	}
	return &list
}

// classLabel makes any name a valid label value. A name that must be changed
// gets its hash at the end, so that two such names stay apart.
func classLabel(name string) string {
	if len(name) <= maxClassBytes && utf8.ValidString(name) {
		return strings.Clone(name)
	}
	suffix := fmt.Sprintf("~%08x", uint32(xxhash.Sum64String(name)))
	return strings.ToValidUTF8(name[:min(len(name), maxClassBytes-len(suffix))], "?") + suffix
}
