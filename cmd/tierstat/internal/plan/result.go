package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/sizing"
	"github.com/tierstat/tierstat/internal/simulate"
)

// result is the answer, as -json prints it. A figure that is unknown is left out.
type result struct {
	Version        int          `json:"version"`
	Format         string       `json:"format"`
	Files          int          `json:"files"`
	Requests       int64        `json:"requests"`
	WithoutIDs     int64        `json:"requests_without_ids"`
	SpanSeconds    float64      `json:"span_seconds,omitzero"`
	PromptTokens   int64        `json:"prompt_tokens"`
	BlockTokens    int64        `json:"block_tokens"`
	TokenBytes     int64        `json:"token_bytes,omitzero"`
	AttentionBytes *int64       `json:"attention_token_bytes,omitzero"`
	StateBytes     *int64       `json:"state_bytes,omitzero"`
	StateEvery     int64        `json:"state_every_tokens,omitzero"`
	Bits           int64        `json:"kv_bits,omitzero"`
	DistinctBlocks int64        `json:"distinct_blocks"`
	Assumptions    []assumption `json:"assumptions,omitzero"`
	Sizes          []size       `json:"sizes"`
	Unbounded      savings      `json:"unbounded"`
	Smallest       []milestone  `json:"smallest"`
	ReuseWithin    []reuse      `json:"reuse_within,omitzero"`
	Tiers          []tier       `json:"tiers,omitzero"`
	Disk           *traffic     `json:"disk,omitzero"`
	Fleet          *fleet       `json:"fleet,omitzero"`
	Warnings       []string     `json:"warnings,omitzero"`

	measured measurement
	options  options
}

type space struct {
	Blocks int64 `json:"blocks"`
	Bytes  int64 `json:"bytes,omitzero"`
	// budget is Bytes, or what was asked for before rounding down to whole blocks.
	budget int64
}

type savings struct {
	CachedTokens int64    `json:"cached_tokens"`
	HitRate      float64  `json:"hit_rate"`
	GPUSeconds   *float64 `json:"gpu_seconds_saved,omitzero"`
}

type size struct {
	space
	savings
	Filled bool `json:"filled"`
}

// milestone is the smallest size that reaches a share of the best hit rate.
type milestone struct {
	Percent int64 `json:"percent_of_best"`
	size
}

// reuse is what a cache that never fills would hit with a time to live.
type reuse struct {
	Seconds      float64 `json:"seconds"`
	CachedTokens int64   `json:"cached_tokens"`
}

func newResult(m measurement, o options) (*result, error) {
	r := &result{
		Version: 1, Format: strings.Join(m.Formats, " and "), Files: m.Files,
		Requests: m.Requests, WithoutIDs: m.WithoutIDs, PromptTokens: m.promptTokens,
		BlockTokens: int64(m.BlockTokens), DistinctBlocks: m.PromptBlocks,
		TokenBytes: o.model.TokenBytes, StateEvery: o.model.StateEvery, Bits: o.model.Bits,
		Warnings: m.Warnings(), measured: m, options: o,
	}
	if o.model.Checkpoint != nil {
		r.AttentionBytes, r.StateBytes = &o.model.One.Attention, &o.model.One.State
	}
	if m.TimeDoubt == nil {
		r.SpanSeconds = m.Span.Seconds()
	}
	if err := r.refuseGuesses(); err != nil {
		return nil, err
	}
	if err := r.addSizes(); err != nil {
		return nil, err
	}
	r.Unbounded, r.Smallest = r.savingsOf(m.Single.Hits(math.MaxInt64)), r.milestones(m.Single)
	r.Tiers, r.Disk = r.tiersOf(m.Single), r.trafficOf(m.Single)
	r.addReuse()
	r.addFleet()
	r.addAssumptions()
	r.warnOfIdleFlags()
	return r, nil
}

// refuseGuesses refuses to give bytes or bandwidth that would rest on a guess.
func (r *result) refuseGuesses() error {
	if r.measured.Single.Room() > (1<<62)/max(r.blockBytes(), 1) {
		return fmt.Errorf("blocks of %d bytes make the trace larger than the limit of 4 EiB", r.blockBytes())
	}
	if !r.measured.BlockSizeKnown && r.DistinctBlocks > 0 {
		const cause = "the trace gives neither its block size nor prompt lengths that show it"
		if r.TokenBytes > 0 {
			return errors.New(cause + "; give the tokens that one id stands for with -block-tokens")
		}
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s; tokens are counted at %d an id, and -block-tokens changes that", cause, r.BlockTokens))
	}
	if r.measured.SeveralModels && r.TokenBytes > 0 {
		r.Warnings = append(r.Warnings, "the trace names several models, and all are sized as the one given")
	}
	if !r.options.given["disk"] {
		return nil
	}
	if lull := r.measured.Lull; lull != nil {
		r.Warnings = append(r.Warnings, lull.Error()+"; the disk's means and its writes a day count that time as idle")
	}
	return r.measured.TimeDoubt
}

// warnOfIdleFlags names the flags that were given and could change nothing.
func (r *result) warnOfIdleFlags() {
	for _, f := range []struct {
		name, cause string
		idle        bool
	}{
		{"sessions", "the trace has no agent sessions or turns", r.measured.Sessions == 0},
		{"cache-output", "the trace gives no generated text, which belongs in output_length", r.measured.outputTokens == 0},
		{"exclusive", "it needs two of -gpu, -ram and -disk", len(r.Tiers) < 2},
		{"state-every", "the model has no state", r.StateEvery == 0},
	} {
		if f.idle && r.options.given[f.name] {
			r.Warnings = append(r.Warnings, fmt.Sprintf("-%s changes nothing: %s", f.name, f.cause))
		}
	}
}

func (r *result) blockBytes() int64 { return r.BlockTokens * r.TokenBytes }

// rate returns the share of the prompt tokens that so many are.
func (r *result) rate(tokens int64) float64 { return share(tokens, r.PromptTokens) }

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func (r *result) savingsOf(tokens int64) savings {
	s := savings{CachedTokens: tokens, HitRate: r.rate(tokens)}
	if r.options.prefillRate > 0 {
		seconds := float64(tokens) / r.options.prefillRate
		s.GPUSeconds = &seconds
	}
	return s
}

func (r *result) spaceOf(blocks int64) space {
	return space{blocks, blocks * r.blockBytes(), blocks * r.blockBytes()}
}

// spaceAsked checks a size that a flag gave.
func spaceAsked(asked sizing.Size, blockBytes int64) (space, error) {
	if _, err := (sizing.Sizes{asked}).Blocks(blockBytes); err != nil {
		return space{}, err
	}
	blocks := asked.Blocks(blockBytes)
	if blocks > math.MaxInt64/max(blockBytes, 1) {
		return space{}, cli.Usagef("the size %s is over 8 EiB; a size without a unit is in blocks", asked)
	}
	return space{blocks, blocks * blockBytes, asked.Bytes(blockBytes)}, nil
}

func (r *result) sizeOf(o simulate.Outcome, s space) size {
	return size{s, r.savingsOf(o.Hits(s.Blocks)), s.Blocks <= o.Room()}
}

func (r *result) milestones(o simulate.Outcome) []milestone {
	all, best := []milestone{}, o.Hits(math.MaxInt64)
	for _, percent := range []int64{50, 90, 99} {
		if blocks := o.Smallest((best*percent + 99) / 100); blocks > 0 {
			all = append(all, milestone{percent, r.sizeOf(o, r.spaceOf(blocks))})
		}
	}
	return all
}

func (r *result) addSizes() error {
	if len(r.options.sizes) == 0 {
		r.addDoublingSizes()
	}
	for _, asked := range r.options.sizes {
		s, err := spaceAsked(asked, r.blockBytes())
		if err != nil {
			return err
		}
		r.Sizes = append(r.Sizes, r.sizeOf(r.measured.Single, s))
	}
	slices.SortStableFunc(r.Sizes, func(a, b size) int { return cmp.Compare(a.Blocks, b.Blocks) })
	r.Sizes = slices.CompactFunc(r.Sizes, func(a, b size) bool { return a.Blocks == b.Blocks })
	return nil
}

// addDoublingSizes adds powers of two, of bytes or else of blocks, down from the
// first at which no engine evicts.
func (r *result) addDoublingSizes() {
	const rows = 14
	unit, room := max(r.blockBytes(), 1), int64(1)
	for _, a := range r.arrangements() {
		room = max(room, a.Room())
	}
	for budget := int64(1) << bits.Len64(uint64(room*unit-1)); budget >= unit && len(r.Sizes) < rows; budget /= 2 {
		s := r.spaceOf(budget / unit)
		if r.TokenBytes > 0 {
			s.budget = budget
		}
		r.Sizes = append(r.Sizes, r.sizeOf(r.measured.Single, s))
	}
}

// addReuse needs times that are known, and nearly all in order.
func (r *result) addReuse() {
	if r.SpanSeconds == 0 {
		return
	} else if r.measured.Late > r.Requests/100 {
		r.Warnings = append(r.Warnings, "reuse by age is left out, as the requests are far from the order of their times; sort them by timestamp")
		return
	}
	for i, lifetime := range simulate.Lifetimes {
		r.ReuseWithin = append(r.ReuseWithin, reuse{lifetime.Seconds(), r.measured.Within[i]})
	}
}
