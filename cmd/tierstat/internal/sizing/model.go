package sizing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/internal/lines"
)

// maxConfigBytes leaves room for configs that list how each layer is quantized.
const maxConfigBytes = 16 << 20

// Model is what a model's KV cache takes.
type Model struct {
	// TokenBytes is for all layers and all heads. It is zero if unknown.
	TokenBytes int64
	// Layout tells a user where TokenBytes comes from.
	Layout string
}

func readModel(path string, bits int) (Model, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "config.json")
	}
	file, err := os.Open(path)
	if err != nil {
		return Model{}, fmt.Errorf("-model takes the path of a config.json: %w", err)
	}
	defer file.Close()
	model, err := decodeModel(file, bits)
	if err != nil {
		return Model{}, fmt.Errorf("%s: %w; give the bytes of cache for one token with -token-bytes instead", path, err)
	}
	return model, nil
}

func decodeModel(r io.Reader, bits int) (Model, error) {
	text, err := lines.ReadAll(r, maxConfigBytes)
	if errors.Is(err, lines.ErrTooLong) {
		return Model{}, fmt.Errorf("a config.json may have at most %d MiB", maxConfigBytes>>20)
	} else if err != nil {
		return Model{}, err
	}
	var c config
	if err := json.Unmarshal(text, &c); err != nil {
		return Model{}, fmt.Errorf("not a config.json: %w", err)
	}
	// A model that also sees or hears keeps its language model in a section.
	nested := false
	for _, section := range []string{"text_config", "llm_config", "language_config"} {
		if c.has(section) {
			if err := json.Unmarshal(c[section], &c); err != nil {
				return Model{}, fmt.Errorf("%s: %w", section, err)
			}
			nested = true
		}
	}
	if err := c.checkLayersAreAlike(); err != nil {
		return Model{}, err
	}
	layers, err := c.count("num_hidden_layers", "n_layer")
	if err != nil {
		return Model{}, err
	}
	values, layout, err := c.layerValues(nested)
	if err != nil {
		return Model{}, err
	}
	if values > maxTokenBytes/layers {
		return Model{}, errors.New("its sizes come to over 1 GiB a token")
	}
	return Model{
		TokenBytes: layers * values * int64(bits/8),
		Layout:     fmt.Sprintf("%d layers x %s x %d bits", layers, layout, bits),
	}, nil
}

// config holds the keys of a config.json in lower case, but for those that are
// null, false, zero or empty: a config turns a feature off in any of these ways.
type config map[string]json.RawMessage

func (c *config) UnmarshalJSON(text []byte) error {
	var all map[string]json.RawMessage
	if err := json.Unmarshal(text, &all); err != nil {
		return err
	}
	*c = config{}
	for key, value := range all {
		if !slices.Contains([]string{"null", "false", "0", "[]", `""`}, string(value)) {
			(*c)[strings.ToLower(key)] = value
		}
	}
	if string(all["use_sliding_window"]) == "false" {
		delete(*c, "sliding_window")
	}
	return nil
}

func (c config) has(key string) bool { return c[key] != nil }

// count returns the value of the first of names that is present.
func (c config) count(names ...string) (int64, error) {
	found := slices.IndexFunc(names, c.has)
	if found < 0 {
		return 0, fmt.Errorf("%s is missing", names[0])
	}
	var number json.Number
	err := json.Unmarshal(c[names[found]], &number)
	value, _ := number.Float64()
	if err != nil || value < 1 || value > math.MaxInt32 || value != math.Trunc(value) {
		return 0, fmt.Errorf("%s must be a positive whole number, got %.24q", names[found], c[names[found]])
	}
	return int64(value), nil
}

// unusualKey matches the keys of layouts that this reader cannot size: layers
// that keep a state, a window or an index, share a cache, run more than once,
// attend to an encoder, or count their heads in a way of their own.
var unusualKey = regexp.MustCompile(`mamba|ssm_|^state_size|^head_size|^linear_|^conv_|hybrid|attn_layer|full_att|block_types?$|block_configs` +
	`|attention_chunk|^window_size|local_att|^attention_layers|^index_|compress_ratio|kv_shared|use_cla|cross_attention|is_encoder_decoder` +
	`|multi_query|^attn_config|head_kv|kv_heads|query_groups|attention_groups|_per_layer$|global_head|ut_steps`)

func (c config) checkLayersAreAlike() error {
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if unusualKey.MatchString(key) {
			return fmt.Errorf("%.40q shows a hybrid or unusual cache layout, whose size depends on the engine", key)
		}
	}
	for key, full := range map[string]string{"layer_types": `"full_attention"`, "attn_type_list": "1"} {
		var kinds []json.RawMessage
		if c.has(key) && (json.Unmarshal(c[key], &kinds) != nil ||
			slices.ContainsFunc(kinds, func(kind json.RawMessage) bool { return string(kind) != full })) {
			return fmt.Errorf("%s shows a hybrid model: not every layer has full attention", key)
		}
	}
	if c.has("sliding_window") && !c.has("layer_types") {
		window, windowErr := c.count("sliding_window")
		context, contextErr := c.count("max_position_embeddings")
		if cmp.Or(windowErr, contextErr) != nil || window < context {
			return errors.New("sliding_window shows that some layers may keep only the latest tokens")
		}
	}
	return nil
}

// layerValues returns how many values one layer caches for a token. A nested
// section may leave out what its model type has by default, which is not always
// what a missing key means otherwise.
func (c config) layerValues(nested bool) (values int64, layout string, err error) {
	if c.has("kv_lora_rank") {
		latent, latentErr := c.count("kv_lora_rank")
		rotary, rotaryErr := c.count("qk_rope_head_dim")
		return latent + rotary, fmt.Sprintf("(%d latent + %d rotary values)", latent, rotary), cmp.Or(latentErr, rotaryErr)
	}
	headNames := []string{"num_key_value_heads", "num_attention_heads", "n_head"}
	if nested {
		headNames = headNames[:1]
	}
	heads, err := c.count(headNames...)
	if err != nil {
		return 0, "", err
	}
	keyWidth, err := c.headWidth()
	if err != nil {
		return 0, "", err
	}
	valueWidth := keyWidth
	if c.has("v_head_dim") {
		valueWidth, err = c.count("v_head_dim")
	}
	return heads * (keyWidth + valueWidth), fmt.Sprintf("%d KV heads x (%d + %d values)", heads, keyWidth, valueWidth), err
}

// ownHeadWidth matches the model types whose heads have a default width that
// does not follow from hidden_size.
var ownHeadWidth = regexp.MustCompile(`^"(gemma|qwen3"|qwen3_vl_text|deepseek_v)`)

func (c config) headWidth() (int64, error) {
	names := []string{"head_dim", "attention_head_dim", "kv_channels"}
	if slices.ContainsFunc(names, c.has) || ownHeadWidth.Match(c["model_type"]) {
		return c.count(names...)
	}
	hidden, hiddenErr := c.count("hidden_size", "n_embd")
	heads, headsErr := c.count("num_attention_heads", "n_head")
	if err := cmp.Or(hiddenErr, headsErr); err != nil {
		return 0, err
	}
	if hidden%heads != 0 {
		return 0, errors.New("head_dim is missing, and hidden_size is not a multiple of num_attention_heads")
	}
	return hidden / heads, nil
}
