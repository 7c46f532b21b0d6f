package model

import "cmp"

// recurrent is a layer whose state is a matrix of so many values, and the latest
// inputs of a convolution over so many channels. -kv-bits changes neither.
func recurrent(what string, values float64, valueType string, channels float64, kernel int64) group {
	valueBytes := 2.0
	if valueType == "float32" {
		valueBytes = 4
	}
	return group{what: what, stateBytes: values*valueBytes + channels*float64(kernel-1)*2}
}

func (c config) size(key string) float64 { return float64(c.count(key)) }

// gatedDelta is Qwen3-Next and Qwen3.5.
func gatedDelta(c config, valueBytes float64) layout {
	layers := c.layers()
	full := layers / c.countOr("full_attention_interval", 4)
	if c.has("layer_types") {
		full = c.tally("layer_types", layers, "full_attention", "linear_attention")["full_attention"]
	}
	keyWidth := c.size("linear_key_head_dim")
	keys, values := c.size("linear_num_key_heads")*keyWidth, c.size("linear_num_value_heads")*c.size("linear_value_head_dim")
	state := recurrent("a gated delta net", values*keyWidth, c.text("mamba_ssm_dtype"), 2*keys+values, c.count("linear_conv_kernel_dim"))
	return layout{savesAtStepEnds: true, groups: []group{attention(c, valueBytes).times(full), state.times(layers - full)}}
}

// kimiDelta is Kimi Linear and Kimi K3, whose other layers have MLA.
func kimiDelta(c config, valueBytes float64) layout {
	own := c.section("linear_attn_config")
	linear, width := int64(len(own.list("kda_layers"))), own.size("head_dim")
	if linear > c.layers() {
		c.failf("kda_layers lists more layers than num_hidden_layers")
	}
	channels := own.size("num_heads") * width
	state := recurrent("Kimi delta attention", channels*width, "float32", 3*channels, own.count("short_conv_kernel_size"))
	// FlashMLA takes blocks of 64 tokens.
	return layout{blockTokens: 64, savesAtStepEnds: true, groups: []group{latent(c, valueBytes).times(c.layers() - linear), state.times(linear)}}
}

// mamba2 is Nemotron-H and Nemotron 3, where a layer is Mamba 2, attention, or neither.
func mamba2(c config, valueBytes float64) layout {
	c.ignore("use_mamba_kernels", "mamba_hidden_act", "mamba_proj_bias", "mtp_layers_block_type", "mtp_hybrid_override_pattern", "layers_block_type")
	key := "layers_block_type"
	if c.has("hybrid_override_pattern") || !c.has(key) {
		key = "hybrid_override_pattern"
	}
	kinds := c.tally(key, int64(len(c.words(key))), "m", "*", "e", "-", "mamba", "attention", "moe", "mlp")
	inner, width := c.size("mamba_num_heads")*c.size("mamba_head_dim"), c.size("ssm_state_size")
	valueType := cmp.Or(c.text("mamba_ssm_cache_dtype"), "float32")
	state := recurrent("Mamba 2", inner*width, valueType, inner+2*c.size("n_groups")*width, c.count("conv_kernel"))
	// vLLM saves the state where a chunk of the scan ends.
	return layout{blockTokens: c.count("chunk_size"), groups: []group{
		attention(c, valueBytes).times(kinds["*"] + kinds["attention"]), state.times(kinds["m"] + kinds["mamba"]),
	}}
}
