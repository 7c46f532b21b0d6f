// Package sizing turns a model and sizes in bytes into blocks of KV cache. It
// holds the flags that plan and watch share.
package sizing

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

// maxTokenBytes is some hundred times what the largest models need.
const maxTokenBytes = 1 << 30

// Flags are -sizes, -model, -kv-bits and -token-bytes.
type Flags struct {
	// Sizes is empty if the flag was not given.
	Sizes Sizes

	modelPath  string
	cacheBits  int
	tokenBytes int64
}

// Register adds the flags to a set.
func (f *Flags) Register(flags *flag.FlagSet) {
	flags.Var(&f.Sizes, "sizes", "cache sizes, as a `list` of blocks or bytes: 3000,64GiB,1TiB")
	flags.StringVar(&f.modelPath, "model", "", "the model's Hugging Face config.json, or its folder, as a `path`")
	flags.Func("kv-bits", "`bits` in each value of -model's cache: 16, or 8 for an FP8 or INT8 cache (default 16)", func(text string) error {
		if f.cacheBits = map[string]int{"8": 8, "16": 16}[text]; f.cacheBits == 0 {
			return errors.New("want 8 or 16; for another width, give -token-bytes")
		}
		return nil
	})
	flags.Func("token-bytes", "`bytes` of cache for one token, in place of -model: 327680 or 320KiB", func(text string) error {
		size, err := ParseSize(text)
		if f.tokenBytes = size.count; err != nil || size.count > maxTokenBytes {
			return errors.New("want from 1 byte to 1 GiB, such as 327680 or 320KiB")
		}
		return nil
	})
}

// Model returns the model that the parsed flags describe. Without one, its
// TokenBytes is zero, and it is an error for -sizes or others to be in bytes.
func (f *Flags) Model(others ...Size) (Model, error) {
	switch {
	case f.cacheBits != 0 && f.modelPath == "":
		return Model{}, cli.Usagef("-kv-bits needs -model")
	case f.modelPath != "" && f.tokenBytes != 0:
		return Model{}, cli.Usagef("give -model or -token-bytes, not both")
	case f.modelPath != "":
		return readModel(f.modelPath, cmp.Or(f.cacheBits, 16))
	case f.tokenBytes != 0:
		return Model{TokenBytes: f.tokenBytes, Layout: "from -token-bytes"}, nil
	}
	for _, size := range slices.Concat(f.Sizes, others) {
		if size.inBytes {
			return Model{}, cli.Usagef("the size %s is in bytes, which needs -model or -token-bytes", size)
		}
	}
	return Model{}, nil
}

// Sizes is a list of sizes with commas between them, as a flag's value.
type Sizes []Size

// Set adds to the list.
func (s *Sizes) Set(list string) error {
	for text := range strings.SplitSeq(strings.Trim(list, ", "), ",") {
		size, err := ParseSize(text)
		if err != nil {
			return err
		}
		*s = append(*s, size)
	}
	return nil
}

func (s Sizes) String() string { return strings.Trim(fmt.Sprint([]Size(s)), "[]") }

// InBytes reports whether Blocks needs to know the size of a block.
func (s Sizes) InBytes() bool {
	return slices.ContainsFunc(s, func(size Size) bool { return size.inBytes })
}

// Blocks returns the sizes in whole blocks, ascending and without repeats.
func (s Sizes) Blocks(blockBytes int64) ([]int, error) {
	var all []int
	for _, size := range s {
		blocks := size.Blocks(blockBytes)
		if blocks == 0 {
			return nil, cli.Usagef("the size %s is less than one block, which is %d bytes", size, blockBytes)
		}
		all = append(all, int(min(blocks, math.MaxInt)))
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
