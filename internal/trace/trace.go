// Package trace reads traces of LLM requests: JSON Lines as Mooncake, Bailian, LMCache,
// AIPerf and Dynamo write them, logs of token ids, and kv-cache-tester's sessions.
// docs/plan.md describes the formats.
package trace

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxRequestBytes is the longest trace line or request body.
	MaxRequestBytes = 16 << 20
	// MaxKeys is the most ids in one request. That many 64-bit ids fit in
	// MaxRequestBytes.
	MaxKeys = 500_000
	// DefaultBlockTokens is Mooncake's block size, which its traces do not state.
	DefaultBlockTokens = 512

	maxBlockTokens  = 1 << 20
	maxOutputTokens = 1 << 24
	maxSessionBytes = 256 << 20
)

var (
	// ErrTooLarge is wrapped by the error for input past a limit.
	ErrTooLarge = errors.New("request too large")
	// ErrTooLong is the error for input past MaxRequestBytes.
	ErrTooLong = fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, MaxRequestBytes>>20)
)

// Request is one prompt.
type Request struct {
	// At is when the request arrives, counted from the first request.
	At time.Duration
	// Keys has one key for each of the prompt's ids, from first to last. A key
	// stands for its block, all blocks before it, the model and the id's scope.
	// A request without ids has none.
	Keys []uint64
	// Whole is how many of Keys are full blocks: all, or all but the last.
	Whole int
	// Tokens is the prompt's length. It is at least Whole * BlockTokens.
	Tokens int
	// OutputTokens is the length of the answer, or zero if the trace does not give it.
	OutputTokens int
	// BlockTokens is the length of a full block. It is positive.
	BlockTokens int
	// Model is empty if the trace names none. It is users' text.
	Model string
	// Class is the tenant or route in a line's "class" field, if any. It is users' text.
	Class string
}

// Scope says where an id has the same meaning.
type Scope string

// The scopes. The zero Scope leaves the choice to the files.
const (
	FileScope   Scope = "file"
	SharedScope Scope = "shared"
)

// Options settle what a trace leaves open. The zero value is ready to use.
type Options struct {
	BlockTokens int
	TimeUnit    time.Duration
	Scope       Scope
	// Sessions is how many are open at once: the next begins when one ends. Zero opens all.
	Sessions int

	// Strict refuses a trace whose lengths, block size or scope are in doubt. A
	// replay needs only ids and times, so it can go on, and show Summary.Warnings.
	Strict bool
	// ReuseKeys lets each call of Next overwrite the Keys of the call before.
	ReuseKeys bool
	// Stdin is what the path "-" reads. Nil is os.Stdin.
	Stdin io.Reader
}

// RegisterFlags adds -block-tokens, -time-unit and -id-scope to a set.
func (o *Options) RegisterFlags(flags *flag.FlagSet) {
	add := func(name, usage string, parse func(string) error) { flags.Var(&setting{parse: parse}, name, usage) }
	add("block-tokens", "`tokens` that one id of the trace stands for (default: what the trace or its format says)", func(text string) (err error) {
		if o.BlockTokens, err = strconv.Atoi(text); err != nil || o.BlockTokens < 1 || o.BlockTokens > maxBlockTokens {
			return fmt.Errorf("want a whole number from 1 to %d", maxBlockTokens)
		}
		return nil
	})
	add("time-unit", "`unit` of the trace's times: s, ms, us or ns (default: what its format says)", func(text string) error {
		units := map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}
		if o.TimeUnit = units[strings.ToLower(text)]; o.TimeUnit == 0 {
			return errors.New("want s, ms, us or ns")
		}
		return nil
	})
	add("id-scope", "`scope` of the trace's ids: file if each file or session numbers its own, or shared (default: what its format says)", func(text string) error {
		if o.Scope = Scope(strings.ToLower(text)); o.Scope != FileScope && o.Scope != SharedScope {
			return errors.New("want file or shared")
		}
		return nil
	})
}

// setting differs from the value of flag.Func in that it tells what it was given.
type setting struct {
	text  string
	parse func(string) error
}

func (s *setting) String() string { return s.text }

func (s *setting) Set(text string) error {
	s.text = text
	return s.parse(text)
}
