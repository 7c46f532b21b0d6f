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
)

// result is the answer, as -json prints it. A figure that is unknown is left out.
type result struct {
	Version        int         `json:"version"`
	Format         string      `json:"format"`
	Files          int         `json:"files"`
	Requests       int64       `json:"requests"`
	WithoutIDs     int64       `json:"requests_without_ids"`
	SpanSeconds    float64     `json:"span_seconds,omitzero"`
	PromptTokens   int64       `json:"prompt_tokens"`
	BlockTokens    int64       `json:"block_tokens"`
	TokenBytes     int64       `json:"token_bytes,omitzero"`
	DistinctBlocks int64       `json:"distinct_blocks"`
	Sizes          []size      `json:"sizes"`
	Unbounded      savings     `json:"unbounded"`
	Smallest       []milestone `json:"smallest"`
	Tiers          []tier      `json:"tiers,omitzero"`
	Disk           *traffic    `json:"disk,omitzero"`
	Warnings       []string    `json:"warnings,omitzero"`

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

// tier's savings are for the hits that no tier above it had.
type tier struct {
	Name string `json:"name"`
	size
	ShareOfHits float64 `json:"share_of_hits"`
}

// traffic is what the disk moves. The rates need a model and a time span.
type traffic struct {
	ReadBlocks    int64    `json:"read_blocks"`
	WrittenBlocks int64    `json:"written_blocks"`
	ReadRate      *float64 `json:"read_bytes_per_second,omitzero"`
	WriteRate     *float64 `json:"write_bytes_per_second,omitzero"`
	WrittenPerDay *float64 `json:"written_bytes_per_day,omitzero"`
}

func newResult(m measurement, o options) (*result, error) {
	r := &result{
		Version: 1, Format: strings.Join(m.Formats, " and "), Files: m.Files,
		Requests: m.Requests, WithoutIDs: m.WithoutIDs, PromptTokens: m.promptTokens,
		BlockTokens: int64(m.BlockTokens), TokenBytes: o.model.TokenBytes, DistinctBlocks: m.distinctBlocks,
		Smallest: []milestone{}, Warnings: m.Warnings(), measured: m, options: o,
	}
	if m.TimeDoubt == nil {
		r.SpanSeconds = m.Span.Seconds()
	}
	if err := r.checkAssumptions(); err != nil {
		return nil, err
	}
	best := m.curve.Hits(math.MaxInt64)
	r.Unbounded = r.savingsOf(best)
	for _, percent := range []int64{50, 90, 99} {
		if blocks := m.curve.Smallest((best*percent + 99) / 100); blocks > 0 {
			r.Smallest = append(r.Smallest, milestone{percent, r.sizeOf(blocks)})
		}
	}
	return r, cmp.Or(r.addSizes(), r.addTiers())
}

// checkAssumptions refuses to give bytes or bandwidth that would rest on a guess.
func (r *result) checkAssumptions() error {
	if r.DistinctBlocks > (1<<62)/max(r.blockBytes(), 1) {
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
	if r.options.disk != (sizing.Size{}) {
		return r.measured.TimeDoubt
	}
	return nil
}

func (r *result) blockBytes() int64 { return r.BlockTokens * r.TokenBytes }

func (r *result) savingsOf(hits int64) savings {
	s := savings{CachedTokens: hits * r.BlockTokens}
	s.HitRate = share(s.CachedTokens, r.PromptTokens)
	if r.options.prefillRate > 0 {
		seconds := float64(s.CachedTokens) / r.options.prefillRate
		s.GPUSeconds = &seconds
	}
	return s
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func (r *result) sizeOf(blocks int64) size {
	bytes := blocks * r.blockBytes()
	return size{space{blocks, bytes, bytes}, r.savingsOf(r.measured.curve.Hits(blocks)), blocks <= r.DistinctBlocks}
}

// sizeAsked checks a size that a flag gave.
func (r *result) sizeAsked(asked sizing.Size) (size, error) {
	if _, err := (sizing.Sizes{asked}).Blocks(r.blockBytes()); err != nil {
		return size{}, err
	}
	blocks := asked.Blocks(r.blockBytes())
	if blocks > math.MaxInt64/max(r.blockBytes(), 1) {
		return size{}, cli.Usagef("the size %s is over 8 EiB; a size without a unit is in blocks", asked)
	}
	s := r.sizeOf(blocks)
	s.budget = asked.Bytes(r.blockBytes())
	return s, nil
}

func (r *result) addSizes() error {
	if len(r.options.sizes) == 0 {
		r.addDoublingSizes()
	}
	for _, asked := range r.options.sizes {
		s, err := r.sizeAsked(asked)
		if err != nil {
			return err
		}
		r.Sizes = append(r.Sizes, s)
	}
	slices.SortStableFunc(r.Sizes, func(a, b size) int { return cmp.Compare(a.Blocks, b.Blocks) })
	r.Sizes = slices.CompactFunc(r.Sizes, func(a, b size) bool { return a.Blocks == b.Blocks })
	return nil
}

// addDoublingSizes adds powers of two, of bytes or else of blocks, down from the
// first that holds the whole trace.
func (r *result) addDoublingSizes() {
	const rows = 14
	unit := max(r.blockBytes(), 1)
	for budget := int64(1) << bits.Len64(uint64(max(r.DistinctBlocks, 1)*unit-1)); budget >= unit && len(r.Sizes) < rows; budget /= 2 {
		s := r.sizeOf(budget / unit)
		if r.TokenBytes > 0 {
			s.budget = budget
		}
		r.Sizes = append(r.Sizes, s)
	}
}

// addTiers models tiers that each keep a copy of every new block, as vLLM's do.
// A tier then adds only the hits between the largest size above it and its own.
func (r *result) addTiers() error {
	var hitsAbove, diskHits int64
	for _, given := range []struct {
		name string
		size sizing.Size
	}{{"gpu", r.options.gpu}, {"ram", r.options.ram}, {"disk", r.options.disk}} {
		if given.size == (sizing.Size{}) {
			continue
		}
		s, err := r.sizeAsked(given.size)
		if err != nil {
			return err
		}
		own := max(r.measured.curve.Hits(s.Blocks)-hitsAbove, 0)
		s.savings, hitsAbove, diskHits = r.savingsOf(own), hitsAbove+own, own
		r.Tiers = append(r.Tiers, tier{Name: given.name, size: s})
	}
	for i, t := range r.Tiers {
		r.Tiers[i].ShareOfHits = share(t.CachedTokens, hitsAbove*r.BlockTokens)
	}
	if r.options.disk != (sizing.Size{}) {
		r.Disk = r.diskTraffic(diskHits, r.measured.wholeBlocks-hitsAbove)
	}
	return nil
}

func (r *result) diskTraffic(read, written int64) *traffic {
	t := &traffic{ReadBlocks: read, WrittenBlocks: written}
	if r.TokenBytes > 0 && r.SpanSeconds > 0 {
		blockRate := float64(r.blockBytes()) / r.SpanSeconds
		reads, writes := float64(read)*blockRate, float64(written)*blockRate
		daily := writes * 24 * 60 * 60
		t.ReadRate, t.WriteRate, t.WrittenPerDay = &reads, &writes, &daily
	}
	return t
}
