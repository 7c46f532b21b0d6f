// Package workload supplies requests for a KV cache: from a Mooncake trace or
// from a seeded generator, at their own pace or a multiple of it.
package workload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxRequestBytes is the longest trace line or request body.
	MaxRequestBytes = 16 << 20
	// MaxKeys is the most ids in one request. That many of the largest id fit
	// in MaxRequestBytes.
	MaxKeys = 500_000
)

// ErrTooLarge is wrapped by the error for input past MaxRequestBytes or MaxKeys.
var ErrTooLarge = errors.New("request too large")

// ErrTooLong is the error for input past MaxRequestBytes.
var ErrTooLong = fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, MaxRequestBytes>>20)

// Request is one prompt, as the keys of its chunks from first to last.
type Request struct {
	// At is when the request arrives, counted from the start of its source.
	At time.Duration
	// Keys belongs to the caller.
	Keys []uint64
}

// Source yields requests in order of arrival, then io.EOF. It is not safe for
// concurrent use.
type Source interface {
	Next() (Request, error)
}

// ReadRequest reads all of r as one request in Mooncake's format: a JSON object
// with hash_ids and an optional timestamp in milliseconds. Other fields are
// ignored. It stops reading at MaxRequestBytes.
func ReadRequest(r io.Reader) (Request, error) {
	text, err := io.ReadAll(io.LimitReader(decode(r), MaxRequestBytes+1))
	if err != nil {
		return Request{}, err
	}
	return parse(text)
}

// decode takes UTF-8, or the UTF-16 that a byte-order mark announces.
func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// lenient reads what encoding/json would. This decoder is the quicker.
var lenient = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true),
	jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func parse(text []byte) (Request, error) {
	if len(text) > MaxRequestBytes {
		return Request{}, ErrTooLong
	}
	text = trim(text)
	if !bytes.HasPrefix(text, []byte("{")) {
		return Request{}, fmt.Errorf(`want a JSON object such as {"hash_ids": [1, 2]}, got %.24q`, text)
	}
	var record struct {
		Timestamp milliseconds `json:"timestamp"`
		HashIDs   hashIDs      `json:"hash_ids"`
	}
	if err := json.Unmarshal(text, &record, lenient); err != nil {
		if field, wrong := errors.AsType[*json.SemanticError](err); wrong && field.Err != nil {
			return Request{}, field.Err
		}
		return Request{}, fmt.Errorf("not one whole JSON object: %w", err)
	}
	if record.HashIDs == nil {
		return Request{}, errors.New("hash_ids is missing")
	}
	return Request{At: time.Duration(record.Timestamp), Keys: record.HashIDs}, nil
}

// trim drops white space, and the byte-order mark that starts a line where two
// saved files were joined.
func trim(text []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
}

// hashIDs decodes itself because a JSON library would read a null id as 0, and
// would hold a whole oversized list before it could be refused.
type hashIDs []uint64

func (ids *hashIDs) UnmarshalJSON(list []byte) error {
	if list[0] != '[' {
		return fmt.Errorf("hash_ids must be a list, got %.24q", list)
	}
	list = bytes.TrimSpace(list[1 : len(list)-1])
	count := bytes.Count(list, []byte(",")) + 1
	if count > MaxKeys {
		return fmt.Errorf("%w: the limit is %d hash_ids", ErrTooLarge, MaxKeys)
	}
	*ids = make(hashIDs, 0, count)
	if len(list) == 0 {
		return nil
	}
	for item := range bytes.SplitSeq(list, []byte(",")) {
		item = bytes.TrimSpace(item)
		id, err := strconv.ParseUint(string(item), 10, 64)
		if err != nil {
			return fmt.Errorf("hash_ids[%d] must be a whole number from 0 to 2^64-1 in plain digits, got %.24q", len(*ids), item)
		}
		*ids = append(*ids, id)
	}
	return nil
}

type milliseconds time.Duration

func (m *milliseconds) UnmarshalJSON(number []byte) error {
	if string(number) == "null" {
		return nil
	}
	ms, err := strconv.ParseFloat(string(number), 64)
	if err != nil || ms < 0 || ms >= math.MaxInt64/1_000_000 {
		return fmt.Errorf("timestamp must be a number of milliseconds from 0 to 9e12, got %.24q", number)
	}
	// Split, so that a Unix time in milliseconds stays exact.
	whole, fraction := math.Modf(ms)
	*m = milliseconds(time.Duration(whole)*time.Millisecond + time.Duration(math.Round(fraction*1e6)))
	return nil
}
