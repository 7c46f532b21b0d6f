package trace

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// maxCounter parts ids that a writer counted up from ids that are hashes.
const maxCounter = 1 << 32

// keys reads a list of up to limit ids, and appends each one's key: a hash of the id
// and of the key before it. It also returns the first id.
func (s *scanner) keys(field string, keys []uint64, limit int) (_ []uint64, firstID uint64) {
	if !s.take('[') {
		if value := s.value(); string(value) != "null" {
			s.fail(fmt.Errorf("%s must be a list, got %.24q", field, value))
		}
		return nil, 0
	}
	key := uint64(0x9e3779b97f4a7c15)
	for s.more(len(keys), ']') {
		if len(keys) > 0 {
			keys, key = s.plainKeys(keys, key, limit)
		}
		value := s.value()
		id, valid := parseID(value)
		if !valid {
			s.fail(fmt.Errorf("%s[%d] must be a whole number or text, got %.24q", field, len(keys), value))
		}
		if len(keys) == 0 {
			firstID = id
		}
		key = chain(key, id)
		if keys = append(keys, key); len(keys) > limit {
			s.fail(fmt.Errorf("%w: the limit is %d %s", ErrTooLarge, limit, field))
		}
	}
	return keys, firstID
}

// plainKeys is the hot loop. It takes ids for as long as they are up to 19 digits
// with a comma after them.
func (s *scanner) plainKeys(keys []uint64, key uint64, limit int) ([]uint64, uint64) {
	text, at := s.text, s.at
	for at < len(text) && len(keys) < limit {
		if text[at] == ' ' {
			at++
		}
		id, end := uint64(0), at
		for ; end < len(text) && text[end]-'0' <= 9; end++ {
			id = id*10 + uint64(text[end]-'0')
		}
		if end == at || end-at > 19 || end == len(text) || text[end] != ',' || text[at] == '0' {
			break
		}
		key = chain(key, id)
		keys, at = append(keys, key), end+1
	}
	s.at = at
	return keys, key
}

// chain mixes an id into its prefix's key. For one prefix, different ids always
// give different keys.
func chain(prefix, id uint64) uint64 {
	key := (prefix ^ id) * 0xbf58476d1ce4e5b9
	key = (key ^ key>>32) * 0x94d049bb133111eb
	return key ^ key>>29
}

// parseID gives the same id for 5, 5.0 and "5". A negative id is the unsigned
// one with the same bits. Other text, and a number past 64 bits, is hashed.
func parseID(value []byte) (id uint64, valid bool) {
	if len(value) == 0 {
		return 0, false
	} else if id, fits := parseDigits(value); fits {
		return id, true
	}
	text := unquote(value)
	if value[0] != '"' {
		text = wholeDigits(value)
	}
	digits, negative := bytes.CutPrefix(bytes.TrimSuffix(text, []byte(".0")), []byte("-"))
	id, fits := parseDigits(digits)
	switch {
	case !fits || len(digits) > 1 && digits[0] == '0':
		return xxhash.Sum64(text), len(text) > 0
	case negative:
		return -id, true
	}
	return id, true
}

// parseDigits is strconv.ParseUint without the cost of an error for other text.
func parseDigits(text []byte) (number uint64, fits bool) {
	if len(text) == 0 || len(text) > 20 || len(text) == 20 && string(text) > "18446744073709551615" {
		return 0, false
	}
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		number = number*10 + uint64(c-'0')
	}
	return number, true
}

// wholeDigits writes a whole number without a point or an exponent. For any other
// value it returns nil.
func wholeDigits(value []byte) []byte {
	value = bytes.TrimSuffix(value, []byte(".0"))
	if digits := bytes.TrimPrefix(value, []byte("-")); digitCount(digits) == len(digits) {
		return value
	}
	// The float's range keeps a huge exponent away from exact arithmetic.
	rough, err := strconv.ParseFloat(string(value), 64)
	if err != nil || len(value) > 100 {
		return nil
	}
	if rough == 0 {
		return []byte("0")
	}
	if exact, ok := new(big.Rat).SetString(string(value)); ok && exact.IsInt() {
		return exact.Num().Append(nil, 10)
	}
	return nil
}

// scopeKeys makes keys differ from those of another model or scope. The scope 0
// is shared by all files.
func scopeKeys(keys []uint64, model string, scope int) {
	if model == "" && scope == 0 {
		return
	}
	saltKeys(keys, chain(xxhash.Sum64String(strings.ToLower(model)), uint64(scope)))
}

func saltKeys(keys []uint64, salt uint64) {
	for i := range keys {
		keys[i] ^= salt
	}
}

// blockKeys turns a key for each token into one for each whole block, in place.
// The key of a block's last token stands for all of it.
func blockKeys(keys []uint64, blockTokens int) []uint64 {
	blocks := len(keys) / blockTokens
	for i := range blocks {
		keys[i] = keys[(i+1)*blockTokens-1]
	}
	return keys[:blocks]
}
