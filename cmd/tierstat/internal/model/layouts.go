package model

import (
	"maps"
	"regexp"
	"slices"
)

// layouts lists each layout after the key that shows it. The first that a config has
// is taken. A layout is given the bytes of a cached value.
var layouts = []struct {
	key      string
	describe func(c config, valueBytes float64) layout
}{
	{"compress_ratios", compressedAttention},
	{"linear_attn_config", kimiDelta},
	{"linear_num_value_heads", gatedDelta},
	{"mamba_num_heads", mamba2},
	{"kv_lora_rank", latentAttention},
	{"sparse_attention_config", indexedAttention},
	{"block_configs", prunedAttention},
	{"hybrid_layer_pattern", windowsWithOwnHeads},
	{"attention_chunk_size", chunkedAttention},
	{"sliding_window", slidingWindows},
}

// telltale matches the keys that show something other than plain attention: layers
// that keep a state, a window or an index, share a cache, run more than once, attend
// to an encoder, or count their heads in a way of their own.
var telltale = regexp.MustCompile(`mamba|ssm_|^state_size|^head_size|^linear_|^conv_|hybrid|attn_layer|full_att|block_types?$|block_configs` +
	`|attention_chunk|window_size|^(interleaved_)?sliding_window$|^swa_|local_att|^attention_layers|^index(er)?_|^sparse_|compress_ratio|kv_lora|kv_shared|use_cla` +
	`|cross_attention|is_encoder_decoder|layer_group_size|mixer_types|^attention_other|^use_dsa|^attn_mode|^loop_|^cca|^per_layer_config` +
	`|multi_query|^attn_config|head_kv|kv_heads|query_groups|attention_groups|_per_layer$|global_head|global_key|ut_steps`)

// describe finds a config's layout. A telltale key that the layout did not account for
// is an error, so that a layout that is not known is never sized as another.
func describe(c config, valueBytes float64) layout {
	describe := func(c config, valueBytes float64) layout { return groups(attention(c, valueBytes).times(c.layers())) }
	for _, known := range layouts {
		if c.has(known.key) {
			describe = known.describe
			break
		}
	}
	// A missing size is the lesser news if the whole layout is unknown.
	sizes := c
	sizes.err = new(error)
	l := describe(sizes, valueBytes)
	for _, key := range slices.Sorted(maps.Keys(c.values)) {
		if !c.read[key] && telltale.MatchString(key) {
			c.failf("%.40q shows a layout of cache that is not known", key)
		}
	}
	for _, list := range [][2]string{{"layer_types", "full_attention"}, {"attn_type_list", "1"}} {
		if key := list[0]; !c.read[key] && !c.only(key, list[1]) {
			c.failf("%s shows a hybrid model of a kind that is not known", key)
		}
	}
	if *sizes.err != nil {
		c.failf("%w", *sizes.err)
	}
	return l
}
