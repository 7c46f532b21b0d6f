package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"
)

const scopeAdvice = "give -id-scope file if each numbers its own blocks, or -id-scope shared if an id means the same in all"

// Summary is what a Reader has understood so far.
type Summary struct {
	// Formats names the dialects met.
	Formats         []string
	Files, Sessions int
	// StartTogether counts the sessions that begin in the first second.
	StartTogether int
	Requests      int64
	// Span is the time from the earliest request to the latest.
	Span time.Duration
	// TimeUnit is what the first time was read in, or zero if there has been none.
	TimeUnit time.Duration
	// TimeDoubt is set if the times may be in another unit than was assumed, or one is far off.
	TimeDoubt error
	// Lull is set if most of Span is one gap without a request.
	Lull error
	// BlockTokens is the first request's block size, and in a strict read that of all.
	BlockTokens int
	// BlockSizeKnown is false if nothing stated the block size and no length bore it out.
	BlockSizeKnown bool
	// WithoutIDs counts the requests that have no ids, though their prompt holds a block.
	WithoutIDs int64
	// ShortOfIDs counts the requests whose ids end before their last full block.
	ShortOfIDs int64
	// OutOfOrder counts the requests that are timed before an earlier line of their file.
	OutOfOrder int64
	// SeveralModels is true if the requests name more than one model.
	SeveralModels bool
	// FilesShareIDs is true if several files were taken to share ids, and no flag said so.
	FilesShareIDs bool

	paceDoubt, lengthDoubt, scopeDoubt, turnDoubt, skipped error
	unread                                                 [topics]error
}

// Warnings are sentences for the user about what was assumed.
func (s Summary) Warnings() (warnings []string) {
	for _, doubt := range append([]error{s.TimeDoubt, s.paceDoubt, s.lengthDoubt, s.scopeDoubt, s.turnDoubt, s.skipped}, s.unread[:]...) {
		if doubt != nil {
			warnings = append(warnings, doubt.Error())
		}
	}
	if s.WithoutIDs > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the requests had no ids, and counted as uncached", s.WithoutIDs))
	}
	if s.ShortOfIDs > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the requests had ids for only the start of the prompt; the rest counted as uncached", s.ShortOfIDs))
	}
	if s.OutOfOrder > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the requests are timed before an earlier line, and were taken in the file's order", s.OutOfOrder))
	}
	if s.FilesShareIDs && s.scopeDoubt == nil {
		warnings = append(warnings, "an id was taken to mean the same in every file; give -id-scope file if each numbers its own blocks")
	}
	return warnings
}

// interpreter gives the values of records their meaning.
type interpreter struct {
	options Options
	summary Summary
	// model is the latest name, which spares the next request a copy of it.
	model string
	// statedBefore is true once a record has stated its block size.
	statedBefore bool
}

// doubt returns err in a strict read. Otherwise it keeps the first of its kind.
func (i *interpreter) doubt(kind *error, err error) error {
	if i.options.Strict {
		return err
	}
	*kind = cmp.Or(*kind, err)
	return nil
}

// request understands a record that is no session. Its time is not yet counted
// from the first request's, and its keys have no scope yet.
func (i *interpreter) request(record *record) (request Request, err error) {
	request.Model = i.modelName(record.model)
	if record.class != nil {
		request.Class = className(record.class)
	}
	if record.time != nil {
		var whole bool
		first := i.summary.TimeUnit == 0
		if request.At, whole, err = parseTime(record.time, i.timeUnit(record.format)); err != nil {
			return Request{}, err
		}
		// Mooncake's times are whole milliseconds from zero. Other tools write seconds
		// into the same field, with a fraction or as a Unix time of this century.
		unixSeconds := first && request.At >= 1e9*time.Millisecond && request.At < 4e9*time.Millisecond
		if (record.format == mooncake || record.format == tokenIDs) && i.options.TimeUnit == 0 && i.summary.TimeDoubt == nil && (!whole || unixSeconds) {
			i.summary.TimeDoubt = fmt.Errorf("the timestamp %.24s may be in seconds, though this format's are milliseconds; give -time-unit s or -time-unit ms", record.time)
		}
	}
	if record.format == tokenIDs {
		err = i.measureTokens(&request, record)
	} else {
		err = i.measure(&request, record, len(record.keys), record.keys != nil)
	}
	if record.salt != 0 {
		saltKeys(record.keys, record.salt)
	}
	return request, err
}

func (i *interpreter) timeUnit(f *format) time.Duration {
	unit := cmp.Or(i.options.TimeUnit, f.timeUnit)
	i.summary.TimeUnit = cmp.Or(i.summary.TimeUnit, unit)
	return unit
}

func (i *interpreter) modelName(value []byte) string {
	name := bytes.TrimSpace(unquote(value))
	if len(name) == 0 {
		return ""
	}
	if string(name) != i.model {
		i.summary.SeveralModels = i.summary.SeveralModels || i.model != "" && !strings.EqualFold(i.model, string(name))
		i.model = string(name)
	}
	return i.model
}

// className takes a value that is no string, such as a tenant's number, as it stands.
func className(value []byte) (name string) {
	if json.Unmarshal(value, &name) != nil {
		return string(value)
	}
	return name
}

func (i *interpreter) noteFormat(f *format) {
	if !slices.Contains(i.summary.Formats, f.name) {
		i.summary.Formats = append(i.summary.Formats, f.name)
	}
}

// begin notes a request's format, and sets the length of its answer.
func (i *interpreter) begin(request *Request, record *record) {
	i.noteFormat(record.format)
	if record.output != nil {
		var valid bool
		if request.OutputTokens, valid = parseCount(record.output, maxOutputTokens); !valid {
			record.unread[outputTopic] = []byte("output_length")
		}
	}
}

// measureTokens cuts a list of token ids into blocks. Any block size fits such a list.
func (i *interpreter) measureTokens(request *Request, record *record) error {
	i.begin(request, record)
	if i.options.BlockTokens != 0 {
		record.blockTokens = nil
	}
	block, _, doubt := i.blockTokens(record, 1)
	request.Tokens, record.keys = len(record.keys), blockKeys(record.keys, block)
	request.BlockTokens, request.Whole, i.summary.BlockSizeKnown = block, len(record.keys), true
	if request.Whole > MaxKeys {
		return fmt.Errorf("%w: the limit is %d blocks", ErrTooLarge, MaxKeys)
	} else if doubt != nil {
		return i.doubt(&i.summary.lengthDoubt, doubt)
	}
	return nil
}

// measure sets the lengths of a request that has so many ids.
func (i *interpreter) measure(request *Request, record *record, ids int, hasIDs bool) error {
	i.begin(request, record)
	tokens, hasTokens := parseCount(record.tokens, math.MaxInt32)
	if !hasIDs && record.tokens == nil {
		return errors.New("hash_ids is missing, and so is the prompt's length")
	}
	block, stated, doubt := i.blockTokens(record, ids)
	whole, partial := tokens/block, min(tokens%block, 1)
	switch {
	case record.tokens != nil && !hasTokens:
		doubt = fmt.Errorf("the prompt's length must be a whole number of tokens, got %.24q", record.tokens)
	case !hasTokens:
	case ids == 0 && (whole > 0 || !hasIDs):
		i.summary.WithoutIDs++
	case ids < whole && stated:
		i.summary.ShortOfIDs++
	case ids < whole || ids > whole+partial:
		doubt, hasTokens = cmp.Or(doubt, misfit(tokens, ids, block)), false
	case whole > 0:
		i.summary.BlockSizeKnown = true
	}
	if !hasTokens {
		if ids > math.MaxInt32/block {
			return fmt.Errorf("%w: the limit is %d tokens", ErrTooLarge, math.MaxInt32)
		}
		tokens, whole = ids*block, ids
	}
	request.Tokens, request.BlockTokens, request.Whole = tokens, block, min(whole, ids)
	if doubt != nil {
		return i.doubt(&i.summary.lengthDoubt, doubt)
	}
	return nil
}

// blockTokens returns a record's block size, and whether the trace itself states it.
func (i *interpreter) blockTokens(record *record, ids int) (block int, stated bool, doubt error) {
	own, _ := parseCount(record.blockTokens, maxBlockTokens)
	flag, earlier := i.options.BlockTokens, i.summary.BlockTokens
	block = cmp.Or(flag, own, record.format.blockTokens)
	switch {
	case own == 0 && record.blockTokens != nil:
		doubt = fmt.Errorf("the block size must be from 1 to %d tokens, got %.24q", maxBlockTokens, record.blockTokens)
	case own != 0 && own != block:
		doubt = fmt.Errorf("the trace says that a block is %d tokens, but -block-tokens says %d", own, flag)
	case ids == 0 || flag == 0 && own == 0 && i.statedBefore:
		// The line says nothing about the block size, so the lines before it decide.
		block = cmp.Or(earlier, block)
	case earlier != 0 && earlier != block:
		doubt = fmt.Errorf("blocks of %d tokens follow blocks of %d; one cache has one block size, so take such traces one at a time, or give -block-tokens if they agree", block, earlier)
	}
	if ids > 0 || own != 0 {
		i.summary.BlockTokens = cmp.Or(earlier, block)
	}
	i.statedBefore = i.statedBefore || own != 0
	i.summary.BlockSizeKnown = i.summary.BlockSizeKnown || flag != 0 || own != 0
	return block, own != 0, doubt
}

// misfit suggests the power of two that would fit, if there is one.
func misfit(tokens, ids, block int) error {
	suggestion := "the tokens that one id stands for with -block-tokens"
	below := 1 << max(bits.Len(uint(tokens/ids))-1, 0)
	for _, other := range []int{below * 2, below} {
		if other > 0 && (ids == tokens/other || ids == (tokens-1)/other+1) {
			suggestion = fmt.Sprintf("the tokens that one id stands for, such as -block-tokens %d", other)
		}
	}
	return fmt.Errorf("%d ids do not fit a prompt of %d tokens in blocks of %d; give %s", ids, tokens, block, suggestion)
}
