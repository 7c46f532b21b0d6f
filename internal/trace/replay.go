package trace

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// replay yields requests that were read ahead, such as those of a session.
type replay struct {
	requests []heldRequest
	reader   *Reader
	// share is how many bytes of its file each request stands for.
	share int64
	// shift is added to every time, for a session that had to wait.
	shift time.Duration
}

// heldRequest is a Request whose keys are still in a tree.
type heldRequest struct {
	Request
	prompt prompt
	scope  int
}

func sortByTime(requests []heldRequest) {
	slices.SortStableFunc(requests, func(a, b heldRequest) int { return cmp.Compare(a.At, b.At) })
}

// later adds a wait to a time, and stops at the end of time.
func later(at, wait time.Duration) time.Duration { return min(at, math.MaxInt64-max(wait, 0)) + wait }

// account tells the progress that so many bytes were read, and are not yet taken.
func (p *replay) account(bytes int64) {
	if requests := int64(len(p.requests)); requests > 0 {
		p.share = bytes / requests
		p.reader.heldBytes.Add(p.share * requests)
	}
}

func (p *replay) next() (request Request, more bool, err error) {
	if len(p.requests) == 0 {
		p.requests = nil
		return Request{}, false, nil
	}
	p.reader.heldBytes.Add(-p.share)
	request = p.requests[0].Request
	request.At = later(request.At, p.shift)
	return request, true, nil
}

func (p *replay) takeKeys() []uint64 {
	held := &p.requests[0]
	p.requests = p.requests[1:]
	keys := held.prompt.keys(p.reader.sessionKeys)
	scopeKeys(keys, held.Model, held.scope)
	p.reader.sessionKeys = keys
	return keys
}
