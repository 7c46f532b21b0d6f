package trace

import (
	"errors"
	"io"

	"github.com/tierstat/tierstat/internal/lines"
)

// ReadRequest reads all of r as one line of a trace, such as the body of a POST.
// It stops reading at MaxRequestBytes. The warnings say what it had to assume about
// the prompt's length.
func (o Options) ReadRequest(r io.Reader) (request Request, warnings []string, err error) {
	text, err := lines.ReadAll(r, MaxRequestBytes)
	if errors.Is(err, lines.ErrTooLong) {
		return Request{}, nil, ErrTooLong
	} else if err != nil {
		return Request{}, nil, err
	}
	s := scanner{text: text}
	var record record
	s.record(&record, make([]uint64, 0, min(len(text)/4, 1<<10)))
	if !s.ended() {
		s.unexpected("nothing after the object")
	}
	if s.err != nil {
		return Request{}, nil, s.err
	}
	meaning := interpreter{options: o}
	if request, err = meaning.request(&record); err != nil {
		return Request{}, nil, err
	}
	request.Keys = record.keys
	scopeKeys(request.Keys, request.Model, 0)
	meaning.summary.TimeDoubt = nil // a request on its own has no use for its time
	return request, meaning.summary.Warnings(), nil
}
