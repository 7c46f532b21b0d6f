package sizing

import (
	"flag"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

const llama70B = `"hidden_size": 8192, "num_hidden_layers": 80, "num_attention_heads": 64, "num_key_value_heads": 8`

func TestATokenTakesWhatItsModelsLayoutSays(t *testing.T) {
	for text, want := range map[string]int64{
		`{` + llama70B + `}`:                  327_680,
		"\ufeff{\r\n" + llama70B + "}":        327_680,
		strings.ToUpper(`{` + llama70B + `}`): 327_680,
		`{"hidden_size": 1, "vision_config": {"window_size": 112}, "text_config": {` + llama70B + `}}`:                          327_680,
		`{"sliding_window": 4096, "use_sliding_window": false, "head_dim": null, ` + llama70B + `}`:                             327_680,
		`{"sliding_window": 8192, "max_position_embeddings": 8192, ` + llama70B + `}`:                                           327_680,
		`{"layer_types": ["full_attention", "full_attention"], "sliding_window": 128, ` + llama70B + `}`:                        327_680,
		`{"head_dim": 64, ` + llama70B + `}`:                                                                                    163_840,
		`{"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32}`:                                             524_288,
		`{"n_embd": 768, "n_layer": 12, "n_head": 12}`:                                                                          36_864,
		`{"num_hidden_layers": 61, "kv_lora_rank": 512, "qk_rope_head_dim": 64, "num_key_value_heads": 128, "v_head_dim": 128}`: 70_272,
	} {
		model, err := decodeModel(strings.NewReader(text), 16)
		require.NoError(t, err, text)
		assert.Equal(t, want, model.TokenBytes, text)
	}
}

func TestALayoutThatIsNotCertainIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		`{"layer_types": ["sliding_attention", "full_attention"], ` + llama70B + `}`:                   "hybrid",
		`{"sliding_window": 4096, "max_position_embeddings": 8192, ` + llama70B + `}`:                  "sliding_window",
		`{"text_config": {"attention_chunk_size": 8192, ` + llama70B + `}}`:                            "attention_chunk_size",
		`{"total_ut_steps": 4, ` + llama70B + `}`:                                                      "total_ut_steps",
		`{"mamba_d_state": 16, ` + llama70B + `}`:                                                      "mamba_d_state",
		`{"full_attention_interval": 4, ` + llama70B + `}`:                                             "full_attention_interval",
		`{"index_head_dim": 128, "kv_lora_rank": 512, ` + llama70B + `}`:                               "index_head_dim",
		`{"multi_query": true, "n_embd": 6144, "n_layer": 40, "n_head": 48}`:                           "multi_query",
		`{"model_type": "gemma", ` + llama70B + `}`:                                                    "head_dim is missing",
		`{"text_config": {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32}}`:   "num_key_value_heads is missing",
		`{"head_dim": -1, ` + llama70B + `}`:                                                           "head_dim must be a positive whole number",
		`{"head_dim": 2000000000, "num_key_value_heads": 2000000000, "num_hidden_layers": 2000000000}`: "over 1 GiB",
		`{}`:                                  "num_hidden_layers is missing",
		`<html>`:                              "not a config.json",
		strings.Repeat(" ", maxConfigBytes+1): "at most 16 MiB",
	} {
		_, err := decodeModel(strings.NewReader(text), 16)
		assert.ErrorContains(t, err, cause)
	}
}

func parse(line string) (sizes Sizes, model Model, err error) {
	var f Flags
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	f.Register(flags)
	if _, err := cli.Parse(flags, strings.Fields(line), "", io.Discard); err != nil {
		return nil, Model{}, err
	}
	model, err = f.Model()
	return f.Sizes, model, err
}

func TestFlagsGiveTheBytesOfAToken(t *testing.T) {
	for line, want := range map[string]int64{
		"":                            0,
		"-model testdata/config.json": 327_680,
		"-model testdata -kv-bits 8":  163_840,
		"-token-bytes 320KiB":         327_680,
		"-token-bytes 70272":          70_272,
	} {
		_, model, err := parse(line)
		require.NoError(t, err, line)
		assert.Equal(t, want, model.TokenBytes, line)
	}
}

func TestSizesBecomeWholeBlocksInOrder(t *testing.T) {
	sizes, _, err := parse("-token-bytes 1 -sizes 1TiB,3000,64gib,1.5GB -sizes 64Gi")
	require.NoError(t, err)
	blocks, err := sizes.Blocks(160 << 20)
	require.NoError(t, err)
	assert.Equal(t, []int{8, 409, 3000, 6553}, blocks)
	_, err = sizes.Blocks(2 << 30)
	assert.ErrorContains(t, err, "1.5GB is less than one block")
}

func TestAMistakenFlagIsAUsageErrorThatNamesIt(t *testing.T) {
	for line, cause := range map[string]string{
		"-sizes 64GiB":                   "needs -model or -token-bytes",
		"-sizes 10k":                     `"10k" is not a size`,
		"-sizes 10,000":                  `"000" is not a size`,
		"-sizes -5":                      `"-5" is not a size`,
		"-sizes 9EiB":                    "up to 1EiB",
		"-kv-bits 8":                     "-kv-bits needs -model",
		"-kv-bits 4 -model testdata":     "want 8 or 16",
		"-token-bytes 0":                 "from 1 byte",
		"-token-bytes 1 -model testdata": "not both",
	} {
		_, _, err := parse(line)
		assert.ErrorAs(t, err, new(cli.UsageError), line)
		assert.ErrorContains(t, err, cause, line)
	}
}
