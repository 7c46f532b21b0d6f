package model_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/model"
)

// list writes a JSON list that repeats a pattern.
func list(times int, pattern ...string) string {
	return "[" + strings.TrimSuffix(strings.Repeat(strings.Join(pattern, ",")+",", times), ",") + "]"
}

const (
	full, sliding = `"full_attention"`, `"sliding_attention"`

	llama70B = `"hidden_size": 8192, "num_hidden_layers": 80, "num_attention_heads": 64, "num_key_value_heads": 8`
	mla      = `"kv_lora_rank": 512, "qk_rope_head_dim": 64, "num_key_value_heads": 128, "v_head_dim": 128`
	deepSeek = `"model_type": "deepseek_v3", "num_hidden_layers": 61, ` + mla
	sparse   = `"index_head_dim": 128, "index_n_heads": 64, "index_topk": 2048, ` + mla
	qwen     = `"head_dim": 256, "full_attention_interval": 4, "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
		"linear_num_key_heads": 16, "mamba_ssm_dtype": "float32"`
	qwen397B = `"num_hidden_layers": 60, "num_key_value_heads": 2, "linear_num_value_heads": 64, ` + qwen
)

var (
	gptOSS   = `"num_hidden_layers": 36, "num_key_value_heads": 8, "head_dim": 64, "sliding_window": 128, "layer_types": ` + list(18, sliding, full)
	nemotron = `"hybrid_override_pattern": "` + strings.Repeat("MEMEMEMEM*E", 8) + `", "head_dim": 128, "num_key_value_heads": 2, "chunk_size": 128,
		"mamba_num_heads": 128, "mamba_head_dim": 64, "ssm_state_size": 128, "n_groups": 8, "conv_kernel": 4, "time_step_limit": [0.0, Infinity]`
	deepSeekV4 = `"num_hidden_layers": 43, "head_dim": 512, "qk_rope_head_dim": 64, "index_head_dim": 128, "sliding_window": 128,
		"compress_ratios": [0, 0, ` + strings.Repeat("4, 128, ", 20) + `4, 0]`
)

// deploy sizes a config.json. Further texts are a name and contents of a file beside it.
func deploy(t *testing.T, d model.Deployment, text string, beside ...string) (model.Cache, error) {
	dir, files := t.TempDir(), append([]string{"config.json", text}, beside...)
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	m, err := model.Read(dir)
	if err != nil {
		return model.Cache{}, err
	}
	return m.Deploy(d)
}

func TestAConfigReadsTheSameHoweverItWasWritten(t *testing.T) {
	for _, text := range []string{
		`{` + llama70B + `}`,
		"\ufeff{\r\n" + llama70B + "}",
		strings.ToUpper(`{` + llama70B + `}`),
		`{"num_kv_shared_layers": "0", "head_dim": "128", ` + llama70B + `}`,
		`{"limit": [-Infinity, NaN], "name": "\" Infinity", ` + llama70B + `}`,
		`{"hidden_size": 1, "vision_config": {"window_size": 112}, "text_config": {` + llama70B + `}}`,
		`{"sliding_window": 4096, "use_sliding_window": false, "head_dim": null, ` + llama70B + `}`,
		`{"sliding_window": 8192, "max_position_embeddings": 8192, ` + llama70B + `}`,
		`{"layer_types": ["full_attention", "full_attention"], "sliding_window": 128, ` + llama70B + `}`,
	} {
		cache, err := deploy(t, model.Deployment{}, text)
		require.NoError(t, err, text)
		assert.EqualValues(t, 327_680, cache.TokenBytes, text)
		assert.Zero(t, cache.StateEvery, text)
	}
}

func TestEachLayoutTakesWhatVLLMsSpecsSay(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		keys                string
		attention, stateMiB float64
	}{
		"Llama 2 7B":    {`"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32`, 524_288, 0},
		"GPT-2":         {`"n_embd": 768, "n_layer": 12, "n_head": 12`, 36_864, 0},
		"DeepSeek-V3":   {deepSeek, 70_272, 0},
		"DeepSeek-V3.2": {`"num_hidden_layers": 61, ` + sparse, 78_324, 0},
		"GLM-5.2":       {`"num_hidden_layers": 78, "index_topk_freq": 4, "index_skip_topk_offset": 3, ` + sparse, 92_628, 0},
		// The state is 5.4 MiB of windows, and 11.6 MiB that the compressors are summing up.
		"DeepSeek-V4-Flash": {deepSeekV4, 6229, 17},
		"MiniCPM3": {`"model_type": "minicpm3", "num_hidden_layers": 62, "num_attention_heads": 40, "kv_lora_rank": 256,
			"qk_nope_head_dim": 64, "qk_rope_head_dim": 32`, 952_320, 0},
		"MiniMax-M3": {`"num_hidden_layers": 60, "num_key_value_heads": 4, "head_dim": 128, "sparse_attention_config": {"sparse_index_dim": 128,
			"sparse_attention_freq": [0, 0, 0` + strings.Repeat(", 1", 57) + `]}`, 137_472, 0},
		"gpt-oss-120b":    {gptOSS, 36_864, 4.5},
		"Mistral 7B v0.1": {`"model_type": "mistral", "num_hidden_layers": 32, "num_key_value_heads": 8, "head_dim": 128, "sliding_window": 4096`, 0, 512},
		"Gemma 3 27B":     {`"model_type": "gemma3_text", "num_hidden_layers": 62, "num_key_value_heads": 16, "head_dim": 128, "sliding_window": 1024`, 81_920, 416},
		"Gemma 4 31B": {`"num_hidden_layers": 60, "num_key_value_heads": 16, "head_dim": 256, "global_head_dim": 512, "num_global_key_value_heads": 4,
			"attention_k_eq_v": true, "sliding_window": 1024, "layer_types": ` + list(10, sliding, sliding, sliding, sliding, sliding, full), 81_920, 800},
		"MiMo-V2": {`"num_hidden_layers": 48, "num_key_value_heads": 4, "head_dim": 192, "v_head_dim": 128, "swa_num_key_value_heads": 8, "swa_head_dim": 192,
			"swa_v_head_dim": 128, "sliding_window_size": 128, "hybrid_layer_pattern": [` + strings.Repeat("1, ", 39) + list(9, "0")[1:], 23_040, 24.4},
		"Llama 4 Scout": {`"model_type": "llama4_text", "num_hidden_layers": 48, "num_key_value_heads": 8, "head_dim": 128, "attention_chunk_size": 8192`, 49_152, 1152},
		"Nemotron-NAS": {`"hidden_size": 8192, "num_attention_heads": 64,
			"block_configs": ` + list(7, `{"attention": {"n_heads_in_group": 8}}`, `{"attention": {"no_op": true}}`), 28_672, 0},
		"Qwen3.5-397B":     {qwen397B, 30_720, 183.2},
		"Nemotron 3 Super": {nemotron, 8192, 162.3},
		"Kimi K3": {`"num_hidden_layers": 93, "linear_attn_config": {"head_dim": 128, "num_heads": 96, "short_conv_kernel_size": 4,
			"kda_layers": ` + list(69, "1") + `}, ` + mla, 27_648, 428.6},
	} {
		cache, err := deploy(t, model.Deployment{}, "{"+c.keys+"}")
		require.NoError(t, err, name)
		assert.EqualValues(t, c.attention, cache.One.Attention, name)
		assert.InDelta(t, c.stateMiB, float64(cache.One.State)/mib, 0.05, name)
	}
}

func TestATokenCostsItsCopiesAndItsShareOfTheSavedStates(t *testing.T) {
	for name, c := range map[string]struct {
		keys              string
		deployment        model.Deployment
		every, tokenBytes int64
	}{
		"as many ranks as heads":   {llama70B, model.Deployment{Ranks: 8}, 0, 327_680},
		"more ranks than heads":    {llama70B, model.Deployment{Ranks: 16, StateEvery: 5}, 0, 655_360},
		"MLA on each rank":         {deepSeek, model.Deployment{Ranks: 8}, 0, 8 * 70_272},
		"sparse MLA at 8 bits":     {`"num_hidden_layers": 61, ` + sparse, model.Deployment{Bits: 8}, 0, 61 * (656 + 132)},
		"windows that overlap":     {gptOSS, model.Deployment{}, 16, 73_728},
		"windows far apart":        {gptOSS, model.Deployment{StateEvery: 1024}, 1024, 36_864 + 4608},
		"Qwen3.5-397B":             {qwen397B, model.Deployment{}, 2096, 30_720 + 91_633},
		"Qwen3.5-397B on 8 ranks":  {qwen397B, model.Deployment{Ranks: 8}, 528, 4*30_720 + 363_753},
		"Nemotron 3 Super, 8 bits": {nemotron, model.Deployment{Bits: 8}, 8320, 4096 + 20_461},
		"Qwen3.5-4B": {
			`"num_hidden_layers": 32, "num_key_value_heads": 4, "linear_num_value_heads": 32, ` + qwen,
			model.Deployment{}, 528, 32_768 + 97_560,
		},
	} {
		cache, err := deploy(t, c.deployment, "{"+c.keys+"}")
		require.NoError(t, err, name)
		assert.Equal(t, []int64{c.every, c.tokenBytes}, []int64{cache.StateEvery, cache.TokenBytes}, name)
	}
	_, err := deploy(t, model.Deployment{Ranks: 3}, "{"+llama70B+"}")
	assert.ErrorContains(t, err, "8 KV heads cannot be dealt out among -tp 3")
}

func TestACheckpointThatDeclaresAnFP8CacheGetsOne(t *testing.T) {
	const scheme = `"quantization_config": {"kv_cache_scheme": {"num_bits": 8, "type": "float"}}`
	for _, files := range [][]string{
		{`{` + scheme + `, ` + llama70B + `}`},
		{`{` + scheme + `, "text_config": {` + llama70B + `}}`},
		{`{"text_config": {` + scheme + `, ` + llama70B + `}}`},
		{`{"quantization_config": {"kv_cache_quant_algo": "FP8"}, ` + llama70B + `}`},
		{`{` + llama70B + `}`, "hf_quant_config.json", `{"quantization": {"kv_cache_quant_algo": "FP8"}}`},
	} {
		for bits, want := range map[int64]int64{0: 163_840, 16: 327_680} {
			cache, err := deploy(t, model.Deployment{Bits: bits}, files[0], files[1:]...)
			require.NoError(t, err, files)
			assert.Equal(t, want, cache.TokenBytes, files)
		}
	}
}

func TestALayoutThatIsNotCertainIsRefusedWithItsKey(t *testing.T) {
	for keys, cause := range map[string]string{
		`"layer_types": ["conv", "full_attention"], ` + llama70B:                                   "layer_types",
		strings.Replace(gptOSS, sliding, `"lightning"`, 1):                                         `layer_types has "lightning"`,
		strings.Replace(gptOSS, "36", "40", 1):                                                     "layer_types lists 36 of 40 layers",
		`"sliding_window": 4096, "max_position_embeddings": 8192, ` + llama70B:                     "sliding_window",
		`"text_config": {"attention_chunk_size": 8192, ` + llama70B + `}`:                          "attention_chunk_size",
		`"loop_num": 2, ` + llama70B:                                                               "loop_num",
		`"attn_mode": "chunk", ` + llama70B:                                                        "attn_mode",
		`"interleaved_sliding_window": [null, 4096], ` + llama70B:                                  "interleaved_sliding_window",
		`"attention_window_size": 2048, ` + llama70B:                                               "attention_window_size",
		`"cca": true, ` + llama70B:                                                                 "cca",
		`"per_layer_config": {"5": {"head_dim": 512}}, ` + llama70B:                                "per_layer_config",
		`"total_ut_steps": 4, ` + llama70B:                                                         "total_ut_steps",
		`"mamba_d_state": 16`:                                                                      "mamba_d_state",
		`"full_attention_interval": 4, ` + llama70B:                                                "full_attention_interval",
		`"num_hidden_layers": 61, "index_pool": 4, ` + sparse:                                      "index_pool",
		`"sliding_window": 128, ` + deepSeek:                                                       "sliding_window",
		`"model_type": "other", "num_hidden_layers": 61, ` + mla:                                   "kv_lora_rank",
		`"multi_query": true, "n_embd": 6144, "n_layer": 40, "n_head": 48`:                         "multi_query",
		`"quantization_config": {"kv_cache_quant_algo": "NVFP4"}, ` + llama70B:                     "a cache of 4 bits",
		`"model_type": "gemma", ` + llama70B:                                                       "head_dim is missing",
		`"text_config": {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32}`: "num_key_value_heads is missing",
		`"head_dim": -1, ` + llama70B:                                                              "head_dim must be a positive whole number",
		`"head_dim": 2000000000, "num_key_value_heads": 2000000000, "num_hidden_layers": 4000`:     "over 1 GiB",
		`"head_dim": 128, "num_key_value_heads": 8`:                                                "num_hidden_layers is missing",
		`<html>`:                    "not a config.json",
		strings.Repeat(" ", 16<<20): "at most 16 MiB",
	} {
		_, err := deploy(t, model.Deployment{}, "{"+keys+"}")
		assert.ErrorContains(t, err, cause)
	}
}
