// Package sizing turns a model and sizes in bytes into blocks of KV cache. It
// holds the flags that plan and watch share.
package sizing

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/model"
)

// Flags are -sizes, -model, -kv-bits, -tp, -state-every and -token-bytes.
type Flags struct {
	// Sizes is empty if the flag was not given.
	Sizes Sizes

	modelPath  string
	deployment model.Deployment
	tokenBytes int64
}

// Model is what a token takes. Without -model, only TokenBytes can be known.
type Model struct {
	model.Cache
	// Checkpoint sizes other deployments. It is nil without -model.
	Checkpoint *model.Model
}

// Register adds the flags to a set.
func (f *Flags) Register(flags *flag.FlagSet) {
	flags.Var(&f.Sizes, "sizes", "cache sizes, as a `list` of blocks or bytes: 3000,64GiB,1TiB")
	flags.StringVar(&f.modelPath, "model", "", "the model's Hugging Face config.json, or its folder, as a `path`")
	flags.Func("kv-bits", "`bits` in each value of -model's cache: 16, or 8 for FP8 or INT8 (default: what the checkpoint declares, or 16)", func(text string) error {
		if f.deployment.Bits = map[string]int64{"8": 8, "16": 16}[text]; f.deployment.Bits == 0 {
			return errors.New("want 8 or 16; for another width, give -token-bytes")
		}
		return nil
	})
	flags.Func("tp", "`ranks` of an engine; each has a copy of MLA, and of a KV head if there are too few (default 1)", Count(&f.deployment.Ranks, 1024))
	flags.Func("state-every", "`tokens` between the saved states of a hybrid -model (default: vLLM's)", Count(&f.deployment.StateEvery, 1<<24))
	flags.Func("token-bytes", "`bytes` of cache for one token, in place of -model: 327680 or 320KiB", func(text string) error {
		size, err := ParseSize(text)
		if f.tokenBytes = size.count; err != nil || size.count > model.MaxTokenBytes {
			return errors.New("want from 1 byte to 1 GiB, such as 327680 or 320KiB")
		}
		return nil
	})
}

// Count parses a flag's value as a whole number from 1 to limit.
func Count[N int | int64](count *N, limit N) func(string) error {
	return func(text string) error {
		number, err := strconv.ParseInt(text, 10, 64)
		if *count = N(number); err != nil || number < 1 || number > int64(limit) {
			return fmt.Errorf("want a whole number from 1 to %d", limit)
		}
		return nil
	}
}

// Model returns the model that the parsed flags describe. Without one, its
// TokenBytes is zero, and it is an error for -sizes or others to be in bytes.
func (f *Flags) Model(others ...Size) (Model, error) {
	switch {
	case f.modelPath != "" && f.tokenBytes != 0:
		return Model{}, cli.Usagef("give -model or -token-bytes, not both")
	case f.modelPath != "":
		return f.readModel()
	case f.deployment.Bits != 0:
		return Model{}, cli.Usagef("-kv-bits needs -model")
	case f.deployment.Ranks > 1:
		return Model{}, cli.Usagef("-tp needs -model; -token-bytes is for all ranks together")
	case f.tokenBytes != 0:
		// The state's bytes are part of -token-bytes, but hits still end at a state.
		return Model{Cache: model.Cache{TokenBytes: f.tokenBytes, Deployment: f.deployment}}, nil
	}
	for _, size := range slices.Concat(f.Sizes, others) {
		if size.inBytes {
			return Model{}, cli.Usagef("the size %s is in bytes, which needs -model or -token-bytes", size)
		}
	}
	return Model{Cache: model.Cache{Deployment: f.deployment}}, nil
}

func (f *Flags) readModel() (m Model, err error) {
	checkpoint, err := model.Read(f.modelPath)
	if errors.As(err, new(*fs.PathError)) {
		return Model{}, fmt.Errorf("-model takes the path of a config.json: %w", err)
	} else if err == nil {
		m.Checkpoint = &checkpoint
		m.Cache, err = checkpoint.Deploy(f.deployment)
	}
	if errors.Is(err, model.ErrRanks) {
		return Model{}, cli.Usagef("%s: %w", f.modelPath, err)
	} else if err != nil {
		return Model{}, fmt.Errorf("%s: %w; give the bytes of cache for one token with -token-bytes instead", f.modelPath, err)
	}
	return m, nil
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
