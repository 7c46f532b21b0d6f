package workload

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tierstat/tierstat/internal/trace"
)

// GeneratedRate is the mean number of requests a second from a generator.
const GeneratedRate = 100

// GeneratorNames lists the names that Generate takes, for a flag's help.
const GeneratorNames = "chat or prefixes"

// Generate returns the generator with the given name: "chat" for [Chat],
// "prefixes" for [SharedPrefixes].
func Generate(name string, seed uint64) (Source, error) {
	switch strings.ToLower(name) {
	case "chat":
		return Chat(seed), nil
	case "prefixes":
		return SharedPrefixes(seed), nil
	}
	return nil, fmt.Errorf("unknown workload %q: want %s", name, GeneratorNames)
}

// Chat generates multi-turn conversations without end. 300 are open at a time.
// Each starts with one of 8 system prompts, and each turn repeats the whole
// conversation and adds to it; the mean is 8 turns.
func Chat(seed uint64) Source {
	const (
		open          = 300
		systemPrompts = 8
		meanTurns     = 8
		longest       = 200 // chunks, where a conversation has to end
	)
	g := newGenerator(seed)
	prompts := g.passages(systemPrompts, 1, 4)
	conversations := make([]struct{ prompt, history passage }, open)
	g.keys = func() []uint64 {
		c := &conversations[g.random.IntN(open)]
		if c.history.chunks == 0 || c.history.chunks > longest || g.random.IntN(meanTurns) == 0 {
			c.prompt, c.history = prompts[g.random.IntN(systemPrompts)], g.passage(2, 16)
		} else {
			c.history.chunks += 1 + g.random.IntN(4)
		}
		return join(c.prompt, c.history)
	}
	return g
}

// SharedPrefixes generates questions about 1,000 documents without end. A
// request is a document, drawn by Zipf's law, and a few chunks of its own.
func SharedPrefixes(seed uint64) Source {
	const documents = 1000
	g := newGenerator(seed)
	library := g.passages(documents, 8, 40)
	popularity := rand.NewZipf(g.random, 1.1, 4, documents-1)
	g.keys = func() []uint64 { return join(library[popularity.Uint64()], g.passage(1, 3)) }
	return g
}

// generator gives requests Poisson arrivals.
type generator struct {
	random *rand.Rand
	keys   func() []uint64
	at     time.Duration
}

func newGenerator(seed uint64) *generator {
	return &generator{random: rand.New(rand.NewPCG(seed, 0))}
}

func (g *generator) Next() (Request, error) {
	const block = trace.DefaultBlockTokens
	keys := g.keys()
	request := Request{At: g.at, Keys: keys, Whole: len(keys), Tokens: len(keys) * block, BlockTokens: block}
	g.at += time.Duration(g.random.ExpFloat64() * float64(time.Second/GeneratedRate))
	return request, nil
}

// passage is a run of chunks with consecutive keys, so it takes the same
// memory however long it grows.
type passage struct {
	first  uint64
	chunks int
}

func (g *generator) passage(shortest, longest int) passage {
	return passage{first: g.random.Uint64(), chunks: shortest + g.random.IntN(longest-shortest+1)}
}

func (g *generator) passages(count, shortest, longest int) []passage {
	all := make([]passage, count)
	for i := range all {
		all[i] = g.passage(shortest, longest)
	}
	return all
}

func join(head, tail passage) []uint64 {
	keys := make([]uint64, 0, head.chunks+tail.chunks)
	for _, p := range [...]passage{head, tail} {
		for i := range uint64(p.chunks) {
			keys = append(keys, p.first+i)
		}
	}
	return keys
}
