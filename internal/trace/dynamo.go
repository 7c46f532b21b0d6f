package trace

import "bytes"

// event is a line of Dynamo's request trace. Its members are spread over "request" and
// the "replay" in that, and some sinks wrap all of it in "event".
type event struct {
	kind, ended, received, model, tokens, output, blockTokens []byte

	keys    []uint64
	firstID uint64
}

func (e *event) read(s *scanner, buffer []uint64, depth int) {
	s.take('{')
	for n := 0; s.more(n, '}'); n++ {
		switch name := s.name(); {
		case (string(name) == "request" || string(name) == "replay") && depth < 2 && s.peek() == '{':
			e.read(s, buffer, depth+1)
		case string(name) == "input_sequence_hashes":
			e.keys, e.firstID = s.keys("input_sequence_hashes", buffer[:0], MaxKeys)
		default:
			e.set(name, s.present())
		}
	}
}

func (e *event) set(name, value []byte) {
	switch string(name) {
	case "event_type":
		e.kind = value
	case "event_time_unix_ms":
		e.ended = value
	case "request_received_ms":
		e.received = value
	case "model":
		e.model = value
	case "input_length":
		e.tokens = value
	case "input_tokens":
		if e.tokens == nil {
			e.tokens = value
		}
	case "output_tokens":
		e.output = value
	case "trace_block_size":
		e.blockTokens = value
	}
}

// record returns the request that ended. Other events are about tools and payloads.
func (e *event) record() record {
	r := record{
		format: dynamo, noRequest: !bytes.EqualFold(bytes.TrimSpace(unquote(e.kind)), []byte("request_end")),
		time: e.received, tokens: e.tokens, output: e.output, blockTokens: e.blockTokens, model: e.model, keys: e.keys, firstID: e.firstID,
	}
	if r.time == nil {
		r.time = e.ended
	}
	// A request that failed early has neither hashes nor a length.
	if r.keys == nil && r.tokens == nil {
		r.tokens = []byte("0")
	}
	return r
}

// sortEvents reads a whole file ahead. Dynamo writes a request when it ends, and a
// cache meets it when it arrives.
func (f *file) sortEvents() error {
	f.backlog = replay{reader: f.reader}
	for prompts := (promptTree{}); ; {
		request, more, err := f.readRequest()
		if !more {
			sortByTime(f.backlog.requests)
			f.backlog.account(f.size)
			return err
		}
		f.backlog.requests = append(f.backlog.requests, f.hold(request, prompts))
	}
}
