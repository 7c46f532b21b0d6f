package model

import (
	"fmt"
	"slices"
)

// latentTypes are the model types whose latent vLLM caches as it is.
var latentTypes = []string{
	"", "axk1", "deepseek_v2", "deepseek_v3", "deepseek_v32", "glm_moe_dsa", "glm4_moe_lite", "kimi_k2", "pangu_ultra_moe",
}

// latent is a layer of multi-head latent attention (MLA).
func latent(c config, valueBytes float64) group {
	rank, rotary := c.count("kv_lora_rank"), c.count("qk_rope_head_dim")
	return group{what: fmt.Sprintf("MLA of %d + %d values", rank, rotary), heads: 1, headBytes: float64(rank+rotary) * valueBytes}
}

// scaledBytes is the size of 8-bit values with a 32-bit scale for every 128.
func scaledBytes(values int64) float64 { return float64(values + values/128*4) }

// latentAttention is DeepSeek-V2 to V3.2, Kimi K2 and GLM-5.
func latentAttention(c config, valueBytes float64) layout {
	layers, layer := c.layers(), latent(c, valueBytes)
	if kind := c.text("model_type"); kind == "minicpm3" {
		// vLLM expands this latent, and pads the values to the width of the keys.
		width := c.count("qk_nope_head_dim") + c.count("qk_rope_head_dim")
		return groups(keysAndValues(c.count("num_attention_heads"), width, width, valueBytes).times(layers))
	} else if !slices.Contains(latentTypes, kind) {
		c.failf("kv_lora_rank shows a latent, and it is not known whether an engine expands that of model_type %.40q", kind)
	}
	if !c.has("index_head_dim") {
		return groups(layer.times(layers))
	}
	if valueBytes == 1 {
		// The sparse kernels' 8-bit format keeps the rotary values at 16 bits.
		layer.headBytes = scaledBytes(c.count("kv_lora_rank")) + float64(2*c.count("qk_rope_head_dim"))
	}
	return groups(layer.times(layers), sparseIndex(c).times(indexers(c, layers)))
}

// sparseIndex is the key by which DeepSeek's sparse attention picks tokens. It always has 8 bits.
func sparseIndex(c config) group {
	c.ignore("index_n_heads", "index_topk", "index_share_for_mtp_iteration", "indexer_rope_interleave")
	width := c.count("index_head_dim")
	return group{what: fmt.Sprintf("an index of %d values", width), heads: 1, headBytes: scaledBytes(width)}
}

// indexers counts the layers that have an index of their own, and borrow no earlier layer's choice.
func indexers(c config, layers int64) (count int64) {
	every, offset := c.countOr("index_topk_freq", 1), c.countOr("index_skip_topk_offset", 2)
	if c.has("layer_types") {
		c.tally("layer_types", layers, "full_attention", "deepseek_sparse_attention")
	}
	if c.ignore("indexer_types"); c.has("index_topk_pattern") {
		return c.tally("index_topk_pattern", layers, "f", "s")["f"]
	} else if c.has("indexer_types") {
		return c.tally("indexer_types", layers, "full", "shared")["full"]
	}
	for layer := range layers {
		if max(layer-offset+1, 0)%every == 0 {
			count++
		}
	}
	return count
}

// compressedAttention is DeepSeek-V4. Every layer has a short window, and most also
// keep one entry for every 4 or 128 tokens.
func compressedAttention(c config, valueBytes float64) layout {
	layers, width := c.layers(), c.count("head_dim")
	ratios := c.tally("compress_ratios", layers, "0", "4", "128")
	entry := group{what: fmt.Sprintf("%d values", width), heads: 1, headBytes: float64(width) * valueBytes}
	if valueBytes == 1 {
		// The 8-bit format keeps the rotary values at 16 bits, and has 8 bytes of scales.
		entry.headBytes += float64(c.count("qk_rope_head_dim") + 8)
	}
	every := func(g group, tokens int64) group {
		g.what, g.headBytes = fmt.Sprintf("%s for %d tokens", g.what, tokens), g.headBytes/float64(tokens)
		return g
	}
	// A compressor keeps 32-bit values and scores of the tokens that it is summing up. The
	// one for 4 tokens overlaps the entry before, and also serves the index.
	compressor := func(values int64) group {
		return group{what: "a compressor", heads: 1, headBytes: float64(2 * 4 * values)}
	}
	return layout{blockTokens: 256, groups: []group{
		entry.within(c.count("sliding_window")).times(layers),
		every(entry, 4).times(ratios["4"]),
		every(sparseIndex(c), 4).times(ratios["4"]),
		compressor(2 * (width + c.count("index_head_dim"))).within(8).times(ratios["4"]),
		every(entry, 128).times(ratios["128"]),
		compressor(width).within(128).times(ratios["128"]),
	}}
}
