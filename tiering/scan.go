package tiering

import (
	"math"
	"time"

	"github.com/tierstat/tierstat/internal/keyset"
	"github.com/tierstat/tierstat/lookup"
)

// scan is what one request has asked one tier.
type scan struct {
	// seen has the keys that are counted or waiting. The first valued of them each
	// have a value: when its wait began, or answered. Later keys are all counted.
	seen   keyset.Set
	valued int
	// open is the keys that are waiting, and retries those that ever have.
	open, retries int
}

const answered = math.MaxInt64

// addAnswers counts leading hits and misses, unless a retry is open.
func (s *scan) addAnswers(keys []lookup.Key, results []lookup.Result) (queries, hits, done int) {
	if s.open > 0 {
		return 0, 0, 0
	}
	before := s.seen.Len()
	done, hits = s.seen.AddAnswers(keys, results)
	return s.seen.Len() - before, hits, done
}

// beginWait is for the key that was added last.
func (s *scan) beginWait(place int, began time.Duration) {
	values := s.seen.Values()
	for i := s.valued; i < place; i++ {
		values[i] = answered
	}
	values[place], s.valued = int64(began), place+1
	s.open++
	s.retries++
}

func (s *scan) endWait(place int) (began time.Duration, waited bool) {
	if place >= s.valued {
		return 0, false
	}
	value := &s.seen.Values()[place]
	if began = time.Duration(*value); began == answered {
		return 0, false
	}
	*value = answered
	s.open--
	return began, true
}

func (s *scan) copyFrom(other *scan) {
	s.seen.CopyFrom(&other.seen)
	s.valued, s.open, s.retries = other.valued, other.open, other.retries
}

func (s *scan) reset() {
	s.seen.Reset()
	s.valued, s.open, s.retries = 0, 0, 0
}
