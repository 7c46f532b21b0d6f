package model

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// vllmBlockTokens is vLLM's block size, unless a layout or its kernels need a larger one.
const vllmBlockTokens = 16

// layout is a model's layers, in groups that keep the same. Sizes are floats, in
// which no product of a config's numbers overflows.
type layout struct {
	groups []group
	// blockTokens is what vLLM's block size is a multiple of, if not of its default.
	blockTokens int64
	// savesAtStepEnds is true if vLLM has only its "align" mode for the layout.
	savesAtStepEnds bool
}

// group is layers that each keep the same.
type group struct {
	layers int64
	// what describes one layer to a user.
	what string
	// heads are dealt out among the ranks, and repeated if there are too few. What
	// has one head is therefore copied to every rank.
	heads int64
	// headBytes is for one token.
	headBytes float64
	// window is the latest tokens that the layer keeps, or zero if it keeps all.
	window int64
	// stateBytes is the state of a recurrent layer, which the ranks share out evenly.
	stateBytes float64
}

func groups(all ...group) layout { return layout{groups: all} }

// times returns the group with so many layers.
func (g group) times(layers int64) group {
	g.layers = layers
	return g
}

// within returns the group with a window of so many tokens.
func (g group) within(window int64) group {
	g.window, g.what = window, fmt.Sprintf("%s in a window of %d", g.what, window)
	return g
}

// layerBytes is what one layer keeps of one token, on all ranks.
func (g group) layerBytes(ranks int64) float64 { return float64(max(g.heads, ranks)) * g.headBytes }

func (l layout) checkRanks(ranks int64) error {
	for _, g := range l.groups {
		if g.layers > 0 && g.heads%ranks != 0 && ranks%g.heads != 0 {
			return fmt.Errorf("%w: its %d KV heads cannot be dealt out among -tp %d ranks", ErrRanks, g.heads, ranks)
		}
	}
	return nil
}

func (l layout) bytes(ranks int64) (attention, state float64) {
	for _, g := range l.groups {
		state += float64(g.layers) * (g.stateBytes + float64(g.window)*g.layerBytes(ranks))
		if g.window == 0 {
			attention += float64(g.layers) * g.layerBytes(ranks)
		}
	}
	return attention, state
}

// tokenBytes includes a token's share of a state that is saved every so many tokens.
// Saved windows that overlap keep their common tokens once.
func (l layout) tokenBytes(ranks, every int64) (bytes float64) {
	every = max(every, 1)
	for _, g := range l.groups {
		kept := min(cmp.Or(g.window, every), every)
		bytes += float64(g.layers) * (g.stateBytes + float64(kept)*g.layerBytes(ranks))
	}
	return bytes / float64(every)
}

// stateEvery is vLLM's block size, which it raises until one layer's block of
// attention is as large as one layer's recurrent state.
func (l layout) stateEvery(ranks int64) int64 {
	var state, attention float64
	for _, g := range l.groups {
		if g.layers > 0 {
			state, attention = max(state, g.stateBytes), max(attention, g.layerBytes(ranks))
		}
	}
	step := cmp.Or(l.blockTokens, vllmBlockTokens)
	if attention == 0 {
		return step
	}
	return step * max(int64(math.Ceil(state/attention/float64(step))), 1)
}

func (l layout) String() string {
	var parts []string
	for _, g := range l.groups {
		if g.layers > 0 {
			parts = append(parts, fmt.Sprintf("%d x %s", g.layers, g.what))
		}
	}
	return strings.Join(parts, ", ")
}
