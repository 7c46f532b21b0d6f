package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

var errCutOff = errors.New("not one whole JSON object: it is cut off")

// scanner walks JSON text in place. Nearly all of a trace is plain digits and
// strings, which it reads several times as fast as a decoder does. It leaves
// everything else to encoding/json. After the first error, it reads as if the
// text had ended.
type scanner struct {
	text []byte
	at   int
	err  error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err, s.text = err, s.text[:s.at]
	}
}

func (s *scanner) unexpected(want string) {
	if s.at == len(s.text) {
		s.fail(errCutOff)
	}
	s.fail(fmt.Errorf("not one whole JSON object: want %s, got %.24q", want, s.text[s.at:]))
}

// peek skips white space and returns the next byte, or zero at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) ended() bool { return s.peek() == 0 && s.at == len(s.text) }

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// more reports whether an open object or list, of which seen items have been
// read, has another.
func (s *scanner) more(seen int, closer byte) bool {
	if s.take(closer) {
		return false
	}
	if seen > 0 && !s.take(',') {
		s.unexpected("a comma or " + string(closer))
	}
	return s.err == nil
}

// name reads a member's name, in lower case, and the colon after it.
func (s *scanner) name() []byte {
	if s.peek() != '"' {
		s.unexpected("a name in quotes")
	} else if rest := s.text[s.at+1:]; len(rest) > 2 {
		// Nearly every name is in lower case and has no escapes, which one pass shows.
		length := 0
		for length < len(rest)-2 && rest[length] >= '_' {
			length++
		}
		if rest[length] == '"' && rest[length+1] == ':' {
			s.at += length + 3
			return rest[:length]
		}
	}
	name := unquote(s.value())
	if !s.take(':') {
		s.unexpected("a colon")
	}
	if slices.ContainsFunc(name, func(c byte) bool { return 'A' <= c && c <= 'Z' }) {
		return bytes.ToLower(name)
	}
	return name
}

// value returns the text of the next value, or nil after an error.
func (s *scanner) value() []byte {
	first := s.peek()
	rest := s.text[s.at:]
	var length int
	var plain bool
	switch first {
	case '"':
		length, plain = stringLength(rest)
	case '{', '[':
		length = nestedLength(rest)
	default:
		length, plain = wordLength(rest)
	}
	if length >= len(rest) { // A value inside an object is never the end of the text.
		s.at = len(s.text)
	}
	if s.at == len(s.text) || !plain && !json.Valid(rest[:length]) {
		s.unexpected("a value")
		return nil
	}
	s.at += length
	return rest[:length]
}

// stringLength measures a string with its quotes. A plain one has no escapes.
func stringLength(text []byte) (length int, plain bool) {
	length = bytes.IndexByte(text[1:], '"') + 2
	if length > 1 && bytes.IndexByte(text[:length], '\\') < 0 {
		return length, true
	}
	for length = 1; length < len(text) && text[length] != '"'; length++ {
		if text[length] == '\\' {
			length++
		}
	}
	return length + 1, false
}

func nestedLength(text []byte) (length int) {
	for depth := 0; length < len(text); length++ {
		switch text[length] {
		case '"':
			quoted, _ := stringLength(text[length:])
			length += quoted - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return length + 1
			}
		}
	}
	return length
}

// wordLength measures a number, true, false or null. A plain one is a number of
// digits, with at most a sign before them and a point between them.
func wordLength(text []byte) (length int, plain bool) {
	if len(text) > 0 && text[0] == '-' {
		length++
	}
	whole := digitCount(text[length:])
	plain = whole == 1 || whole > 1 && text[length] != '0'
	if length += whole; length < len(text) && text[length] == '.' {
		fraction := digitCount(text[length+1:])
		length, plain = length+1+fraction, plain && fraction > 0
	}
	for ; length < len(text) && !endsWord(text[length]); length++ {
		plain = false
	}
	return length, plain
}

func endsWord(c byte) bool { return c == ',' || c == ']' || c == '}' || c <= ' ' }

func digitCount(text []byte) (count int) {
	for count < len(text) && text[count]-'0' <= 9 {
		count++
	}
	return count
}

// unquote returns what a string value holds. It returns any other value as it is.
func unquote(value []byte) []byte {
	if len(value) == 0 || value[0] != '"' {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var text string
	_ = json.Unmarshal(value, &text) // The scanner has found it valid.
	return []byte(text)
}
