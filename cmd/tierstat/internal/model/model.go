// Package model works out what a model's KV cache takes, from its Hugging Face
// config.json. It follows the cache specs that vLLM makes for each layout.
package model

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/tierstat/tierstat/internal/view"
)

// MaxTokenBytes is some hundred times what the largest models need.
const MaxTokenBytes = 1 << 30

// ErrRanks is the error for a model that cannot be split among the ranks asked for.
var ErrRanks = errors.New("no engine runs it so")

// Deployment is how an engine runs a model. A zero field takes vLLM's default.
type Deployment struct {
	// Bits is the width of a cached value: 8 or 16.
	Bits  int64
	Ranks int64
	// StateEvery is the tokens between saved states.
	StateEvery int64
}

// Cache is what a deployed model keeps.
type Cache struct {
	// Deployment has its defaults filled in. StateEvery is zero for a model without state.
	Deployment
	// Layout tells a user where the sizes come from.
	Layout string
	// One is for one copy of the cache, and All for all ranks together.
	One, All Bytes
	// TokenBytes is what a token costs on all ranks, with its share of the saved states.
	TokenBytes int64
	// SavesAtStepEnds is true if vLLM saves only those states at which a scheduler step
	// ends. It then takes less room than TokenBytes, and has fewer places to resume at.
	SavesAtStepEnds bool
}

// Bytes are the two parts of a cache.
type Bytes struct {
	// Attention is what every token adds.
	Attention int64
	// State is what resuming at one place needs: windows, and recurrent state.
	State int64
}

// Model is a checkpoint's config.
type Model struct {
	language config
	// declaredBits is zero unless the checkpoint asks for a quantized cache.
	declaredBits int64
}

// Read reads a config.json, or the one in a folder.
func Read(path string) (Model, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "config.json")
	}
	c, err := readConfig(path)
	if err != nil {
		return Model{}, err
	}
	m := Model{language: c.language()}
	quantization := c.section("quantization_config")
	if len(quantization.values) == 0 {
		quantization = m.language.section("quantization_config")
	}
	// Older ModelOpt checkpoints keep that section in a file of its own.
	if folder, found := strings.CutSuffix(path, "config.json"); found && len(quantization.values) == 0 {
		if beside, err := readConfig(folder + "hf_quant_config.json"); err == nil {
			quantization = beside
		} else if !errors.Is(err, fs.ErrNotExist) {
			return Model{}, fmt.Errorf("hf_quant_config.json: %w", err)
		}
	}
	m.declaredBits = declaredBits(quantization)
	return m, cmp.Or(*c.err, *quantization.err)
}

func readConfig(path string) (config, error) {
	file, err := os.Open(path)
	if err != nil {
		return config{}, err
	}
	defer file.Close()
	return decodeConfig(file)
}

func declaredBits(quantization config) int64 {
	if quantization.has("quantization") {
		quantization = quantization.section("quantization")
	}
	scheme := cmp.Or(quantization.text("kv_cache_scheme"), quantization.text("kv_cache_quant_algo"))
	if strings.HasPrefix(scheme, "{") {
		return quantization.section("kv_cache_scheme").count("num_bits")
	}
	return map[string]int64{"fp8": 8, "nvfp4": 4}[scheme]
}

// Deploy sizes the cache. An error names the key that shows why it cannot.
func (m Model) Deploy(d Deployment) (Cache, error) {
	d.Bits, d.Ranks = cmp.Or(d.Bits, m.declaredBits, 16), max(d.Ranks, 1)
	if d.Bits != 8 && d.Bits != 16 {
		return Cache{}, fmt.Errorf("quantization_config declares a cache of %d bits, and only -kv-bits 8 or 16 can be sized", d.Bits)
	}
	c := m.language
	c.err, c.read = new(error), map[string]bool{}
	l := describe(c, float64(d.Bits/8))
	if *c.err != nil {
		return Cache{}, *c.err
	}
	if err := l.checkRanks(d.Ranks); err != nil {
		return Cache{}, err
	}
	attention, state := l.bytes(d.Ranks)
	if attention > MaxTokenBytes || state > 1<<10*MaxTokenBytes {
		return Cache{}, errors.New("its sizes come to over 1 GiB a token")
	}
	if d.StateEvery = cmp.Or(d.StateEvery, l.stateEvery(d.Ranks)); state == 0 {
		d.StateEvery = 0
	}
	cache := Cache{Deployment: d, Layout: l.String(), One: roundUp(l.bytes(1)), All: roundUp(attention, state), SavesAtStepEnds: l.savesAtStepEnds}
	if cache.TokenBytes = int64(math.Ceil(l.tokenBytes(d.Ranks, d.StateEvery))); cache.TokenBytes == 0 {
		return Cache{}, errors.New("none of its layers keeps a cache")
	} else if cache.TokenBytes > MaxTokenBytes {
		return Cache{}, fmt.Errorf("with a state every %s its sizes come to over 1 GiB a token", view.Counted(d.StateEvery, "token"))
	}
	return cache, nil
}

func roundUp(attention, state float64) Bytes {
	return Bytes{int64(math.Ceil(attention)), int64(math.Ceil(state))}
}
