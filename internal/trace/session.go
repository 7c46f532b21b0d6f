package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxSubagentDepth bounds the recursion. Published sessions nest one level deep.
const maxSubagentDepth = 32

// session is one agent's requests, its subagents' included. A session is read
// whole, because a subagent's requests are listed out of order. Each request
// repeats most of an earlier one, so the prompts share their storage.
type session struct {
	turns   []turn
	prompts promptTree
	agents  int
	buffer  []uint64
}

// turn is a request of a session. Its byte slices are those of a record, and
// are dropped once the session is understood.
type turn struct {
	times                 [][]byte // its own, and that of each subagent around it
	tokens, output, model []byte
	prompt                prompt
	hasIDs                bool
	agent                 int
}

func readSession(s *scanner) *session {
	session := &session{prompts: promptTree{}, buffer: []uint64{}}
	session.readTurns(s, 0)
	return session
}

func (n *session) readTurns(s *scanner, depth int) {
	if depth > maxSubagentDepth {
		s.fail(fmt.Errorf("%w: the limit is %d levels of subagents", ErrTooLarge, maxSubagentDepth))
	}
	agent := n.agents
	n.agents++
	s.take('[')
	for i := 0; s.more(i, ']'); i++ {
		if s.take('{') {
			n.readEntry(s, agent, depth)
		} else {
			s.value()
		}
	}
}

// readEntry reads a request, or a subagent with requests of its own.
func (n *session) readEntry(s *scanner, agent, depth int) {
	entry, start, isSubagent := turn{agent: agent}, len(n.turns), false
	var at []byte
	for i := 0; s.more(i, '}'); i++ {
		switch name := s.name(); {
		case string(name) == "hash_ids":
			if keys, _ := s.keys("hash_ids", n.buffer[:0], MaxKeys); keys != nil {
				entry.prompt, entry.hasIDs, n.buffer = n.prompts.add(keys), true, keys
			}
		case string(name) == "requests" && s.peek() == '[':
			isSubagent = true
			n.readTurns(s, depth+1)
		default:
			switch value := s.present(); string(name) {
			case "t":
				at = value
			case "in":
				entry.tokens = value
			case "out":
				entry.output = value
			case "model":
				entry.model = value
			case "type":
				isSubagent = isSubagent || string(value) == `"subagent"`
			}
		}
	}
	if !isSubagent {
		n.turns = append(n.turns, entry)
	}
	for i := start; i < len(n.turns); i++ {
		n.turns[i].times = append(n.turns[i].times, at)
	}
}

// newReplay understands a session.
func (r *Reader) newReplay(record record) (*replay, error) {
	r.summary.Sessions++
	scopeOf, err := r.sessionScope(record)
	if err != nil {
		return nil, err
	}
	requests := make([]heldRequest, len(record.session.turns))
	unit := r.timeUnit(sessions)
	absolute := !slices.ContainsFunc(record.session.turns, func(t turn) bool { return t.precedesItsSubagent(unit) })
	for i, turn := range record.session.turns {
		held := &requests[i]
		held.prompt, held.scope, held.Model = turn.prompt, scopeOf(turn.agent), r.modelName(turn.model)
		if record.tokens, record.output = turn.tokens, turn.output; absolute {
			turn.times = turn.times[:1]
		}
		held.At, err = turn.at(unit)
		if err = cmp.Or(err, r.measure(&held.Request, &record, turn.prompt.length, turn.hasIDs)); err != nil {
			return nil, fmt.Errorf("request %d: %w", i+1, err)
		}
	}
	sortByTime(requests)
	return &replay{requests: requests, reader: r}, nil
}

// precedesItsSubagent reports whether a turn's time can only count from its subagent's
// start. Older captures write times so, and newer ones count all from the session's.
func (t turn) precedesItsSubagent(unit time.Duration) bool {
	if len(t.times) < 2 {
		return false
	}
	own, _, _ := parseTime(t.times[0], unit)
	start, _, _ := parseTime(t.times[1], unit)
	return own+time.Microsecond < start
}

func (t turn) at(unit time.Duration) (sum time.Duration, err error) {
	for _, value := range t.times {
		if value == nil {
			return 0, errors.New("t is missing")
		}
		part, _, err := parseTime(value, unit)
		if sum += part; err != nil || sum < 0 {
			return 0, cmp.Or(err, errors.New("t is too large"))
		}
	}
	return sum, nil
}

// sessionScope returns the scope of the ids of each of a session's agents.
func (r *Reader) sessionScope(record record) (scopeOf func(agent int) int, err error) {
	first := r.scopes + 1
	r.scopes += record.session.agents
	stated := string(unquote(record.scope))
	switch {
	case r.options.Scope == SharedScope:
		return func(int) int { return 0 }, nil
	case r.options.Scope == FileScope || stated == "" || stated == "local":
	case stated == "per_context":
		return func(agent int) int { return first + agent }, nil
	case r.summary.Sessions > 1 || r.summary.Files > 1:
		// Its publisher uses "global" for ids that a session shares with its subagents.
		err = r.doubt(&r.summary.scopeDoubt, fmt.Errorf("hash_id_scope %.24q does not say whether sessions share ids; %s", stated, scopeAdvice))
	}
	return func(int) int { return first }, err
}
