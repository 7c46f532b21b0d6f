package watch

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/tiering"
)

// maxFleets bounds the memory of engines that each have a topic of their own. Those past it stand alone.
const maxFleets = 32

// traits are what engines must have in common to use each other's blocks.
type traits struct {
	model string
	// kind is empty with events alone. Such engines have no prompt tokens, so they cannot be added to those that do.
	kind        kvevents.Engine
	decodes     bool
	blockTokens int
	// topic is unknown until a batch has been heard.
	topic string
	heard bool
}

func traitsOf(about *recording.Engine, counters kvevents.Counters, blockTokens int, heard bool) traits {
	t := traits{model: about.Model, kind: counters.Engine, decodes: about.Decodes, blockTokens: cmp.Or(counters.BlockTokens, blockTokens), heard: heard}
	// llm-d's topics are kv@POD@MODEL, so they differ within a fleet.
	rest, named := bytes.CutPrefix(about.Topic, []byte("kv@"))
	if !named {
		t.topic = string(about.Topic)
	} else if _, model, _ := bytes.Cut(rest, []byte("@")); t.model == "" {
		t.model = string(model)
	}
	return t
}

func (t traits) suit(other traits) bool {
	if !t.heard || !other.heard {
		t.topic, t.heard = other.topic, other.heard
	}
	return t == other
}

func (t traits) String() string {
	parts := []string{escaped(t.model), string(t.kind)}
	if t.decodes {
		parts = append(parts, "decode")
	}
	if t.topic != "" {
		parts = append(parts, "topic "+escaped(t.topic))
	}
	if t.blockTokens > 0 {
		parts = append(parts, fmt.Sprintf("%d-token blocks", t.blockTokens))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// fleet is engines that could serve each other's requests.
type fleet struct {
	*tiering.Fleet
	name, model string

	// These are under the lock of fleets.
	traits  traits
	engines int // those that have left too, until they are forgotten
}

// fleets sorts engines into fleets.
type fleets struct {
	config kvevents.Config

	mu  sync.Mutex
	all []*fleet
}

// move takes an engine from a fleet, which may be nil, and returns the one that suits it now.
// That is nil for an engine of which too little is known.
func (fs *fleets) move(from *fleet, t traits) (to *fleet) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if to = from; to == nil || !to.traits.suit(t) {
		if from != nil {
			if from.engines--; from.engines == 0 {
				fs.all = slices.DeleteFunc(fs.all, func(f *fleet) bool { return f == from })
			}
		}
		if to = fs.find(t); to == nil {
			return nil
		}
		to.engines++
	}
	if t.heard {
		to.traits = t
	}
	return to
}

func (fs *fleets) find(t traits) *fleet {
	if i := slices.IndexFunc(fs.all, func(f *fleet) bool { return f.traits.suit(t) }); i >= 0 {
		return fs.all[i]
	}
	if t.kind == "" && t.blockTokens == 0 || len(fs.all) == maxFleets {
		return nil
	}
	shared, err := tiering.NewFleet(tiering.FleetConfig{CurveChunks: fs.sizes(t.blockTokens)})
	if err != nil {
		return nil // An observer takes no sizes that a fleet refuses.
	}
	f := &fleet{Fleet: shared, name: t.String(), model: escaped(t.model), traits: t}
	for n := 2; slices.ContainsFunc(fs.all, func(other *fleet) bool { return other.name == f.name }); n++ {
		f.name = fmt.Sprintf("%s #%d", t, n)
	}
	fs.all = append(fs.all, f)
	return f
}

// sizes returns -sizes in blocks, for the curve of a shared cache, or nil to leave them to the members.
func (fs *fleets) sizes(blockTokens int) []int {
	sizes := slices.Clone(fs.config.CurveBlocks)
	if blockBytes := fs.config.TokenBytes * int64(blockTokens); blockBytes > 0 {
		for _, size := range fs.config.CurveBytes {
			sizes = append(sizes, int(min(max(1, size/blockBytes), math.MaxInt32)))
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// list returns the fleets by name.
func (fs *fleets) list() []*fleet {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.SortedFunc(slices.Values(fs.all), func(a, b *fleet) int { return cmp.Compare(a.name, b.name) })
}
