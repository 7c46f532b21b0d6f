// Package simulate plays requests against prefix caches: one, or a fleet's in three
// arrangements. Every cache evicts its least recent block, so one [reuse.Stack] for
// each engine answers for all sizes and all tiers at once.
package simulate

import (
	"fmt"
	"math"
	"time"

	"github.com/tierstat/tierstat/internal/reuse"
)

// The limits of a Config.
const (
	MaxEngines    = 4096
	MaxStoreAfter = 16
)

// ErrTooManyBlocks is the error for a trace past [reuse.MaxBlocks].
var ErrTooManyBlocks = fmt.Errorf("the trace has more distinct blocks than the limit of %d; take a shorter part of it", reuse.MaxBlocks)

// Config is a deployment. Only BlockTokens must be set.
type Config struct {
	BlockTokens int64
	// StateEvery makes a hit end at a multiple of so many tokens, where a state was saved.
	StateEvery int64
	// Engines, if it is set, adds the fleet's arrangements.
	Engines int
	// Tiers are the sizes of one engine's tiers in blocks, from the top down.
	Tiers []int64
	// Exclusive keeps a block in one tier at a time. Otherwise each tier has a copy.
	Exclusive bool
	// CacheOutput makes generated text take room. No prompt hits it.
	CacheOutput bool
	// StoreAfter above 1 makes the bottom tier take a block only from that use on, as a
	// copy of its own. Without Tiers it applies to the curve.
	StoreAfter int
}

// Request is one prompt.
type Request struct {
	At time.Duration
	// Keys are those of its whole blocks. Each stands for its block and all before it.
	Keys                 []uint64
	Tokens, OutputTokens int
}

// OutputBlocks returns how many blocks the generated text fills or completes.
func (r Request) OutputBlocks(blockTokens int64) int64 {
	return (int64(r.Tokens)%blockTokens + int64(r.OutputTokens)) / blockTokens
}

// Result is what the requests would have hit. All hits are in tokens.
type Result struct {
	// Single is one engine that serves every request.
	Single Outcome
	// Fleet is nil without Config.Engines.
	Fleet *Fleet
	// PromptBlocks counts the distinct blocks of the prompts, and OutputBlocks those
	// of generated text, whether they took room or not.
	PromptBlocks, OutputBlocks int64
	// Reused is what a cache that never evicts would hit, and Repeated what it would
	// if hits did not end at a saved state.
	Reused, Repeated int64
	// Within is what such a cache would hit with each of [Lifetimes] as its time to live.
	Within [len(Lifetimes)]int64
	// Late counts the requests that are timed over a minute before an earlier one.
	// Their blocks' ages are wrong.
	Late int64
}

// Fleet is the outcomes of several engines. Each is asked by the size of one engine.
type Fleet struct {
	// RoundRobin sends the n-th request to engine n mod N.
	RoundRobin Outcome
	// Prefix follows a request's prefix as far as the balance of load allows.
	Prefix Outcome
	// Pool is one cache as large as all the engines' together.
	Pool Outcome
	// Busiest is the most prompt tokens that Prefix gave an engine, over an even share.
	Busiest float64
}

// Simulator takes requests, and gives a result.
type Simulator struct {
	config Config
	result Result
	serial uint32
	ages   ages
	// all serves every request. With its tiers scaled up, it is also the pool.
	all                *arrangement
	roundRobin, prefix *arrangement
	router             *router
	withOutput         []uint64
}

// New returns a Simulator whose caches are empty.
func New(config Config) *Simulator {
	config.StateEvery, config.StoreAfter = max(config.StateEvery, 1), max(config.StoreAfter, 1)
	s := &Simulator{config: config}
	if n := config.Engines; n > 0 {
		s.all, s.router = newArrangement(config, 1, 1, n), newRouter(n)
		s.roundRobin, s.prefix = newArrangement(config, n, 1), newArrangement(config, n, 1)
	} else {
		s.all = newArrangement(config, 1, 1)
	}
	return s
}

// Add plays a request. It keeps no slice.
func (s *Simulator) Add(r Request) error {
	prompt, output := len(r.Keys), r.OutputBlocks(s.config.BlockTokens)
	s.result.OutputBlocks += output
	if !s.config.CacheOutput {
		output = 0
	}
	if int64(s.all.engines[0].seen().Blocks())+int64(prompt)+output > reuse.MaxBlocks {
		return ErrTooManyBlocks
	}
	if output > 0 {
		// A running count gives keys that no prompt has.
		s.withOutput = append(s.withOutput[:0], r.Keys...)
		for i := range output {
			s.withOutput = append(s.withOutput, ^uint64(s.result.OutputBlocks-i))
		}
		r.Keys = s.withOutput
	}

	matches := s.all.serve(0, r, s.serial)
	repeated := reuse.Within(matches, math.MaxInt32)
	s.result.PromptBlocks += int64(prompt - repeated)
	s.result.Repeated += int64(repeated) * s.config.BlockTokens
	s.result.Reused += s.config.usable(repeated)
	if s.ages.advance(r.At, s.serial) > time.Minute {
		s.result.Late++
	}
	for i := range Lifetimes {
		s.result.Within[i] += s.config.usable(s.ages.within(i, matches))
	}
	if s.router != nil {
		s.roundRobin.serve(int(s.serial%uint32(s.config.Engines)), r, 0)
		s.prefix.serve(s.router.route(r, matches, s.prefix.engines), r, 0)
	}
	s.serial++
	return nil
}

// Result ends the simulation.
func (s *Simulator) Result() Result {
	result, all := s.result, s.all.outcomes()
	if result.Single = all[0]; s.router != nil {
		result.Fleet = &Fleet{s.roundRobin.outcomes()[0], s.prefix.outcomes()[0], all[1], s.router.busiest()}
	}
	return result
}

// usable returns the tokens that so many cached blocks save.
func (c *Config) usable(blocks int) int64 {
	tokens := int64(blocks) * c.BlockTokens
	if c.StateEvery == 1 {
		return tokens
	}
	return tokens - tokens%c.StateEvery
}

// blocksOf returns the blocks that so many tokens reach into.
func (c *Config) blocksOf(tokens int64) int { return int((tokens + c.BlockTokens - 1) / c.BlockTokens) }
