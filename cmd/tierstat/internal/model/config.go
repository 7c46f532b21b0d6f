package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/internal/lines"
)

const (
	// maxConfigBytes leaves room for configs that list how each layer is quantized.
	maxConfigBytes = 16 << 20
	maxLayers      = 1 << 12
)

// config is an object of a config.json. Its keys are in lower case, and leave out
// those that are null, false, zero or empty: a config turns a feature off in any of
// these ways. Reading a value that is missing or wrong gives 1 and keeps the error,
// so that a layout reads as a formula.
type config struct {
	values map[string]json.RawMessage
	// read holds the keys that a layout has accounted for.
	read map[string]bool
	// nested is true of a section, which may leave out what its model type has by default.
	nested bool
	// err is the first one, shared with the sections.
	err *error
}

// pythonNumber matches a string, or a number that Python writes and JSON lacks.
var pythonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

func decodeConfig(r io.Reader) (config, error) {
	text, err := lines.ReadAll(r, maxConfigBytes)
	if errors.Is(err, lines.ErrTooLong) {
		return config{}, fmt.Errorf("a config.json may have at most %d MiB", maxConfigBytes>>20)
	} else if err != nil {
		return config{}, err
	}
	if !json.Valid(text) {
		text = pythonNumber.ReplaceAllFunc(text, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return []byte("null")
		})
	}
	c := config{err: new(error)}.parse("not a config.json", text)
	c.nested = false
	return c, *c.err
}

func (c config) parse(name string, text []byte) config {
	section := config{values: map[string]json.RawMessage{}, read: map[string]bool{}, nested: true, err: c.err}
	var all map[string]json.RawMessage
	if err := json.Unmarshal(text, &all); err != nil {
		c.failf("%s: %w", name, err)
	}
	windowsOff := false
	for key, value := range all {
		key = strings.ToLower(key)
		windowsOff = windowsOff || key == "use_sliding_window" && string(value) == "false"
		if !slices.Contains([]string{"null", "false", "0", "0.0", "[]", "{}", ""}, string(bytes.Trim(value, `"`))) {
			section.values[key] = value
		}
	}
	if windowsOff {
		delete(section.values, "sliding_window")
	}
	return section
}

func (c config) failf(format string, args ...any) {
	if *c.err == nil {
		*c.err = fmt.Errorf(format, args...)
	}
}

func (c config) has(key string) bool { return c.values[key] != nil }

// value returns a key's value, and marks the key as accounted for.
func (c config) value(key string) json.RawMessage {
	c.read[key] = true
	return c.values[key]
}

// ignore marks keys that make no difference to the cache in the caller's layout.
func (c config) ignore(keys ...string) {
	for _, key := range keys {
		c.read[key] = true
	}
}

// section returns an object, which is empty if the key is missing.
func (c config) section(key string) config {
	if !c.has(key) {
		return c.parse(key, []byte("{}"))
	}
	return c.parse(key, c.value(key))
}

// language returns the language model, which one that also sees or hears keeps in a section.
func (c config) language() config {
	for _, key := range []string{"text_config", "llm_config", "language_config"} {
		if c.has(key) {
			c = c.section(key)
		}
	}
	return c
}

func (c config) text(key string) string { return word(c.value(key)) }

func word(value json.RawMessage) string { return string(bytes.ToLower(bytes.Trim(value, `"`))) }

// count returns the value of the first of keys that is present.
func (c config) count(keys ...string) int64 {
	found := slices.IndexFunc(keys, c.has)
	if found < 0 {
		c.failf("%s is missing", keys[0])
		return 1
	}
	return c.number(keys[found], c.value(keys[found]))
}

func (c config) countOr(key string, otherwise int64) int64 {
	if !c.has(key) {
		return otherwise
	}
	return c.count(key)
}

func (c config) number(key string, text []byte) int64 {
	var number json.Number
	err := json.Unmarshal(text, &number)
	value, _ := number.Float64()
	if err != nil || value < 1 || value > math.MaxInt32 || value != math.Trunc(value) {
		c.failf("%s must be a positive whole number, got %.24q", key, text)
		return 1
	}
	return int64(value)
}

func (c config) list(key string) (items []json.RawMessage) {
	if json.Unmarshal(c.value(key), &items) != nil {
		c.failf("%s must be a list", key)
	}
	return items
}

// words returns the items of a list, or the letters of a pattern.
func (c config) words(key string) (words []string) {
	if bytes.HasPrefix(c.values[key], []byte(`"`)) {
		return strings.Split(c.text(key), "")
	}
	for _, item := range c.list(key) {
		words = append(words, word(item))
	}
	return words
}

func (c config) layers() int64 {
	layers := c.count("num_hidden_layers", "n_layer")
	if layers > maxLayers {
		c.failf("num_hidden_layers is over the limit of %d", maxLayers)
		return 1
	}
	return layers
}

// tally counts the kinds among the first so many layers of a list. Entries after
// them are for layers that draft tokens. A kind that is not known is an error.
func (c config) tally(key string, layers int64, known ...string) map[string]int64 {
	words, counts := c.words(key), map[string]int64{}
	if int64(len(words)) < layers {
		c.failf("%s lists %d of %d layers", key, len(words), layers)
		return counts
	}
	for _, kind := range words[:layers] {
		if counts[kind]++; !slices.Contains(known, kind) {
			c.failf("%s has %.24q, a kind of layer whose cache is not known", key, kind)
		}
	}
	return counts
}

// only reports whether a list is missing, or has one kind throughout.
func (c config) only(key, kind string) bool {
	return !c.has(key) || !slices.ContainsFunc(c.words(key), func(other string) bool { return other != kind })
}
