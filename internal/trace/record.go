package trace

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

// format is a dialect of trace.
type format struct {
	name        string
	timeUnit    time.Duration
	blockTokens int // when the trace states none
}

var (
	mooncake = &format{"Mooncake", time.Millisecond, DefaultBlockTokens}
	bailian  = &format{"Bailian", time.Second, 16}
	lmcache  = &format{"LMCache", time.Second, 256}
	sessions = &format{"agent sessions", time.Second, 64}
	aiperf   = &format{"AIPerf turns", time.Millisecond, DefaultBlockTokens}
	dynamo   = &format{"Dynamo", time.Millisecond, 16}
	tokenIDs = &format{"token ids", time.Millisecond, 16}
)

// record is what one JSON object says. Its fields are the text of their values,
// or nil, because a value's meaning can depend on members that come after it.
type record struct {
	time, tokens, output, blockTokens, model, class, scope []byte
	// These are for a turn of a conversation.
	sessionID, delay, contextMode []byte
	// salt keeps apart the blocks of adapters and tenants that an engine keeps apart.
	salt uint64
	// unread has, for each topic, a member that bears on it and that is not understood.
	unread [topics][]byte
	// noRequest is true of a line that tells of something else.
	noRequest bool

	// keys is nil if the record has no ids. In a log of token ids it has a key for each token.
	keys    []uint64
	firstID uint64
	format  *format
	// session is set if the record is a session, and not a request.
	session *session
}

// record reads a top-level object into r. Its keys go into buffer, which is not nil.
func (s *scanner) record(r *record, buffer []uint64) {
	if *r = (record{}); !s.take('{') {
		s.fail(fmt.Errorf(`want a JSON object such as {"hash_ids": [1, 2]}, got %.24q`, s.text[s.at:]))
	}
	var chunkTokens, sequenceTokens []byte
	var hashIDs, chunkHashes, byToken, chatID, parentChatID bool
	var event event
	for n := 0; s.more(n, '}'); n++ {
		switch name := s.name(); {
		case string(name) == "hash_ids":
			r.keys, r.firstID = s.keys("hash_ids", buffer[:0], MaxKeys)
			hashIDs, r.session = true, nil
		case string(name) == "chunk_hashes" && !hashIDs:
			r.keys, r.firstID = s.keys("chunk_hashes", buffer[:0], MaxKeys)
			chunkHashes = true
		case (string(name) == "prompt_token_ids" || string(name) == "input_ids") && r.keys == nil && s.peek() == '[':
			r.keys, _ = s.keys(string(name), buffer[:0], MaxRequestBytes)
			r.firstID, byToken = maxCounter, true
		case string(name) == "requests" && !hashIDs && s.peek() == '[':
			r.session = readSession(s)
		case (string(name) == "event" || string(name) == "request") && r.keys == nil && s.peek() == '{':
			event.read(s, buffer, 0)
		default:
			switch value := s.present(); string(name) {
			case "timestamp":
				r.time = value
			case "input_length":
				r.tokens = value
			case "output_length":
				r.output = value
			case "seq_len":
				sequenceTokens = value
			case "block_size":
				r.blockTokens = value
			case "chunk_size":
				chunkTokens = value
			case "chat_id":
				chatID = true
			case "parent_chat_id":
				parentChatID = true
			case "event_type", "event_time_unix_ms":
				event.set(name, value)
			default:
				r.set(name, value)
			}
		}
	}
	switch {
	case r.session != nil:
		r.format = sessions
	case r.keys == nil && event.kind != nil && event.ended != nil:
		*r = event.record()
	case !hashIDs && (chunkHashes || !byToken && sequenceTokens != nil):
		r.format, r.tokens, r.blockTokens = lmcache, sequenceTokens, chunkTokens
	case !hashIDs && byToken:
		r.format = tokenIDs
	case chatID && parentChatID:
		r.format = bailian
	default:
		r.format = mooncake
	}
}

// set takes a member that has no bearing on the record's format.
func (r *record) set(name, value []byte) {
	if value == nil {
		return
	}
	switch string(name) {
	case "model", "model_name":
		r.model = value
	case "class":
		r.class = value
	case "hash_id_scope":
		r.scope = value
	case "session_id":
		r.sessionID = value
	case "delay":
		r.delay = value
	case "context_mode":
		r.contextMode = value
	case "cache_salt", "extra_key", "lora_name", "lora_id", "lora_path":
		if text := unquote(value); len(text) > 0 {
			r.salt ^= chain(xxhash.Sum64(name), xxhash.Sum64(text))
		}
	default:
		if topic, bears := topicOf(name); bears && string(value) != "[]" && string(value) != "{}" {
			r.unread[topic] = name
		}
	}
}

// present returns the next value, or nil for null.
func (s *scanner) present() []byte {
	if value := s.value(); string(value) != "null" {
		return value
	}
	return nil
}

// parseCount reads a whole number from 0 to limit, which may stand in quotes.
func parseCount(value []byte, limit int) (count int, valid bool) {
	number, fits := parseDigits(value)
	if !fits && value != nil {
		number, fits = parseDigits(wholeDigits(unquote(value)))
	}
	if !fits || number > uint64(limit) {
		return 0, false
	}
	return int(number), true
}

// parseTime also reports whether the time was a whole number of units.
func parseTime(value []byte, unit time.Duration) (at time.Duration, whole bool, err error) {
	limit := uint64(math.MaxInt64/unit) - 1
	text := unquote(value)
	if number, fits := parseDigits(bytes.TrimSuffix(text, []byte(".0"))); fits && number <= limit {
		return time.Duration(number) * unit, true, nil
	}
	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(number >= 0 && number < float64(limit)) {
		return 0, false, fmt.Errorf("timestamp must be a number from 0 to %.0e in units of %v, got %.24q; -time-unit sets another unit", float64(limit), unit, value)
	}
	// The parts are converted separately, so that a Unix time keeps its fraction.
	units, fraction := math.Modf(number)
	return time.Duration(units)*unit + time.Duration(math.Round(fraction*float64(unit))), fraction == 0, nil
}
