package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// keysAndValues is a layer of grouped-query or multi-head attention.
func keysAndValues(heads, keyWidth, valueWidth int64, valueBytes float64) group {
	return group{
		what:  fmt.Sprintf("%d KV heads of %d + %d values", heads, keyWidth, valueWidth),
		heads: heads, headBytes: float64(keyWidth+valueWidth) * valueBytes,
	}
}

// attention is the layer that a config's usual keys describe.
func attention(c config, valueBytes float64) group {
	keys := []string{"num_key_value_heads", "num_attention_heads", "n_head"}
	if c.nested {
		keys = keys[:1]
	}
	heads, width := c.count(keys...), headWidth(c)
	return keysAndValues(heads, width, c.countOr("v_head_dim", width), valueBytes)
}

// ownHeadWidth matches the model types whose heads have a default width that
// does not follow from hidden_size.
var ownHeadWidth = regexp.MustCompile(`^(gemma|qwen3$|qwen3_(vl_text|5|next)|deepseek_v|gpt_oss|nemotron_h)`)

func headWidth(c config) int64 {
	keys := []string{"head_dim", "attention_head_dim", "kv_channels"}
	if slices.ContainsFunc(keys, c.has) || ownHeadWidth.MatchString(c.text("model_type")) {
		return c.count(keys...)
	}
	hidden, heads := c.count("hidden_size", "n_embd"), c.count("num_attention_heads", "n_head")
	if hidden%heads != 0 {
		c.failf("head_dim is missing, and hidden_size is not a multiple of num_attention_heads")
	}
	return hidden / heads
}

// slidingWindows is gpt-oss, Gemma and others, some of whose layers keep only the latest tokens.
func slidingWindows(c config, valueBytes float64) layout {
	// The last layers of a small Gemma use the cache of earlier ones.
	layers := max(c.layers()-c.countOr("num_kv_shared_layers", 0), 0)
	window, local := c.count("sliding_window"), attention(c, valueBytes)
	global := local
	if c.has("global_head_dim") {
		heads := local.heads
		if c.ignore("num_global_key_value_heads"); c.has("attention_k_eq_v") {
			heads = c.countOr("num_global_key_value_heads", heads)
		}
		width := c.count("global_head_dim")
		global = keysAndValues(heads, width, width, valueBytes)
	}
	var sliding int64
	switch kind := c.text("model_type"); {
	case c.has("layer_types") && c.only("layer_types", "full_attention"):
	case c.has("layer_types"):
		sliding = c.tally("layer_types", layers, "full_attention", "sliding_attention")["sliding_attention"]
	case window >= c.countOr("max_position_embeddings", window+1):
	case c.has("sliding_window_pattern") || kind == "gemma3_text":
		sliding = layers - layers/c.countOr("sliding_window_pattern", 6)
	case kind == "gemma2":
		sliding = layers - layers/2
	case slices.Contains([]string{"mistral", "mixtral", "phi3", "starcoder2"}, kind):
		sliding = layers
	default:
		c.failf("sliding_window shows that some layers keep only the latest tokens, and no layer_types says which")
	}
	return groups(global.times(layers-sliding), local.within(window).times(sliding))
}

// windowsWithOwnHeads is MiMo-V2, whose sliding layers have other heads than the rest.
func windowsWithOwnHeads(c config, valueBytes float64) layout {
	c.ignore("attention_chunk_size", "sliding_window", "swa_num_attention_heads", "swa_rope_theta")
	kinds, width := c.tally("hybrid_layer_pattern", c.layers(), "0", "1"), c.count("swa_head_dim")
	local := keysAndValues(c.count("swa_num_key_value_heads"), width, c.countOr("swa_v_head_dim", width), valueBytes)
	return groups(attention(c, valueBytes).times(kinds["0"]), local.within(c.count("sliding_window_size", "sliding_window")).times(kinds["1"]))
}

// chunkedAttention is Llama 4. Its layers with rotary positions see only their own chunk.
func chunkedAttention(c config, valueBytes float64) layout {
	layers, layer := c.layers(), attention(c, valueBytes)
	global := layers / c.countOr("no_rope_layer_interval", 4)
	switch {
	case c.has("layer_types"):
		global = c.tally("layer_types", layers, "full_attention", "chunked_attention")["full_attention"]
	case c.has("no_rope_layers"):
		global = c.tally("no_rope_layers", layers, "0", "1")["0"]
	case !strings.HasPrefix(c.text("model_type"), "llama4"):
		c.failf("attention_chunk_size shows that some layers keep only the latest tokens, and no layer_types says which")
	}
	return groups(layer.times(global), layer.within(c.count("attention_chunk_size")).times(layers-global))
}

// indexedAttention is MiniMax-M3. Its sparse layers also keep a key to search by, always at 16 bits.
func indexedAttention(c config, valueBytes float64) layout {
	layers, sparse := c.layers(), c.section("sparse_attention_config")
	width := sparse.count("sparse_index_dim")
	index := group{what: fmt.Sprintf("an index of %d values", width), heads: 1, headBytes: float64(2 * width)}
	return groups(attention(c, valueBytes).times(layers), index.times(sparse.tally("sparse_attention_freq", layers, "0", "1")["1"]))
}

// prunedAttention is Nemotron-NAS, where each layer has its own number of heads, or no attention.
func prunedAttention(c config, valueBytes float64) (l layout) {
	heads, width := c.count("num_attention_heads"), headWidth(c)
	for _, block := range c.list("block_configs") {
		own := c.parse("block_configs", block).section("attention")
		if own.has("no_op") || own.has("replace_with_linear") {
			continue
		}
		if own.has("window_length") {
			c.failf("block_configs has a window_length, whose cache is not known")
		}
		layer := keysAndValues(max(heads/own.count("n_heads_in_group"), 1), width, width, valueBytes)
		if at := slices.IndexFunc(l.groups, func(g group) bool { return g.heads == layer.heads }); at >= 0 {
			l.groups[at].layers++
		} else {
			l.groups = append(l.groups, layer.times(1))
		}
	}
	return l
}
