package kvevents_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

// shape is how a model engine is set up. Sizes are in blocks.
type shape struct {
	gpu, cpu, chunk, step int
	// lag is how many steps pass before a store in the CPU is announced.
	lag int
	// described is whether such a store lists its blocks.
	described bool
}

// engine is a small model of vLLM with CPU offloading. It serves one prompt at a time.
type engine struct {
	shape
	// These have the least recent first. A chunk goes by its last block.
	onGPU, inCPU []uint64
	chunks       map[uint64][]uint64 // those that are announced
	storing      [][][]uint64        // the chunks of each of the last steps
	events       []event
	batches      [][]byte
	loaded       int
}

func (e *engine) serve(prompt []uint64) {
	hit := 0
	for hit < len(prompt) && slices.Contains(e.onGPU, prompt[hit]) {
		hit++
	}
	e.onGPU = touched(e.onGPU, prompt)
	e.inCPU = touched(e.inCPU, prompt)
	done := hit
	for end := (hit/e.chunk + 1) * e.chunk; end <= len(prompt) && e.chunks[prompt[end-1]] != nil; end += e.chunk {
		done = end
	}
	e.loaded += done - hit
	e.storeOnGPU(prompt, hit, done)
	for ; done < len(prompt); e.endStep() {
		end := min(done+e.step, len(prompt))
		e.storeOnGPU(prompt, done, end)
		e.offload(prompt[:end-end%e.chunk])
		done = end
	}
	e.onGPU = touched(e.onGPU, prompt)
	e.inCPU = touched(e.inCPU, prompt)
}

// touched makes a prompt's blocks the most recent, the first last.
func touched(order, prompt []uint64) []uint64 {
	for _, hash := range slices.Backward(prompt) {
		if i := slices.Index(order, hash); i >= 0 {
			order = append(slices.Delete(order, i, i+1), hash)
		}
	}
	return order
}

func (e *engine) storeOnGPU(prompt []uint64, first, end int) {
	e.onGPU = append(e.onGPU, prompt[first:end]...)
	for ; len(e.onGPU) > e.gpu; e.onGPU = e.onGPU[1:] {
		e.events = append(e.events, removed("GPU", e.onGPU[0]))
	}
	store := inGroup(stored("GPU", prompt[first:end]...), 0, "full_attention").With("token_ids", []int{1})
	if first > 0 {
		store = store.After(prompt[first-1])
	}
	e.events = append(e.events, store)
}

func (e *engine) offload(blocks []uint64) {
	var job [][]uint64
	for chunk := range slices.Chunk(blocks, e.chunk) {
		if end := chunk[e.chunk-1]; !slices.Contains(e.inCPU, end) {
			e.inCPU, job = append(e.inCPU, end), append(job, chunk)
		}
	}
	for ; len(e.inCPU) > e.cpu/e.chunk; e.inCPU = e.inCPU[1:] {
		e.events = append(e.events, removed("CPU", e.names(e.chunks[e.inCPU[0]])...))
		delete(e.chunks, e.inCPU[0])
	}
	e.storing = append(e.storing, job)
}

func (e *engine) names(chunk []uint64) []uint64 {
	if e.described {
		return chunk
	}
	return chunk[e.chunk-1:]
}

func (e *engine) endStep() {
	for ; len(e.storing) > e.lag; e.storing = e.storing[1:] {
		for _, chunk := range slices.Backward(e.storing[0]) {
			store := offloaded("CPU", e.names(chunk)...)
			if e.described {
				store = inGroup(stored("CPU", chunk...), 0, "full_attention").With("token_ids", []int{1})
			}
			e.events, e.chunks[chunk[e.chunk-1]] = append(e.events, store), chunk
		}
	}
	e.batches, e.events = append(e.batches, batch(e.events...)), nil
}

func (e *engine) reset(cpuToo bool) {
	e.onGPU, e.events = nil, append(e.events, eventtest.Cleared)
	if cpuToo {
		e.inCPU, e.storing, e.chunks = nil, nil, map[uint64][]uint64{}
	}
}

// converse serves chats that grow turn by turn, from one of a few system prompts.
func (e *engine) converse(random *rand.Rand, turns int, chats [][]uint64) {
	for range turns {
		chat := &chats[random.IntN(len(chats))]
		if len(*chat) == 0 || len(*chat) > 60 {
			system := 100 * random.Uint64N(3)
			*chat = span(system+1, system+10)
		}
		for range 1 + random.IntN(20) {
			*chat = append(*chat, random.Uint64())
		}
		e.serve(*chat)
	}
}

func TestModelEnginesOfOtherShapes(t *testing.T) {
	for seed, s := range []shape{
		{gpu: 300, cpu: 900, chunk: 1, step: 128, lag: 1},
		{gpu: 200, cpu: 600, chunk: 1, step: 8, lag: 2},
		{gpu: 90, cpu: 900, chunk: 1, step: 128, lag: 3},
		{gpu: 90, cpu: 9000, chunk: 2, step: 64, lag: 3},
		{gpu: 200, cpu: 900, chunk: 3, step: 16, lag: 1},
		{gpu: 200, cpu: 800, chunk: 8, step: 32, lag: 2},
		{gpu: 200, cpu: 800, chunk: 8, step: 32, lag: 2, described: true},
	} {
		for _, reset := range []string{"none", "gpu", "all"} {
			t.Run(fmt.Sprintf("%+v reset %s", s, reset), func(t *testing.T) {
				t.Parallel()
				e := &engine{shape: s, chunks: map[uint64][]uint64{}}
				random, chats := rand.New(rand.NewPCG(uint64(seed), 0)), make([][]uint64, 25)
				e.converse(random, 200, chats)
				if reset != "none" {
					e.reset(reset == "all")
				}
				e.converse(random, 200, chats)
				inCPU := map[uint64]bool{}
				for _, chunk := range e.chunks {
					for _, hash := range chunk {
						inCPU[hash] = true
					}
				}
				got := observer(t, kvevents.Config{}, e.batches...).Stats()
				assert.InEpsilon(t, e.loaded*eventtest.BlockTokens, got.Value(metrics.CachedTokens), 0.02)
				assert.EqualValues(t, len(e.onGPU), got.Value(metrics.TierChunks, device))
				assert.EqualValues(t, len(inCPU), got.Value(metrics.TierChunks, primary))
				assert.Zero(t, got.Value(metrics.Incomplete))
			})
		}
	}
}
