package trace

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"
)

// conversations is the lines of a file that name a session. In AIPerf's files a later
// turn has a delay, and only its new tokens. Other writers use the same members for
// whole prompts, so the ids must tell which it is.
type conversations struct {
	lines   []turnLine
	prompts promptTree
	// numbers has each session's place in opening, which is the first key of its latest turn.
	numbers map[string]int
	opening []uint64
	// repeats and differs count the later turns that begin as the turn before did, and not.
	repeats, differs int
	// delayed is true once a turn is timed by its delay alone, and hasDelay once any has one.
	delayed, hasDelay bool
	// mode is the context_mode that the lines state, if any.
	mode []byte
}

type turnLine struct {
	heldRequest
	position position
	session  int
	delay    time.Duration
}

func (c *conversations) statesDeltas() bool { return bytes.HasPrefix(c.mode, []byte("deltas")) }

func (r *record) isLaterTurn() bool { return r.sessionID != nil && r.delay != nil && r.time == nil }

func (f *file) strayTurn() error {
	return f.reader.doubt(&f.reader.summary.turnDoubt, f.locate(errors.New(
		"a turn with a delay is not joined to its session; keep such turns in a file of their own, where the first line has a session_id")))
}

// readTurns reads ahead until it is clear whether a file lists turns. If so it adds
// their sessions, and if not it leaves what it has read as the file's backlog.
func (r *Reader) readTurns(f *file) error {
	c, before := conversations{prompts: promptTree{}, numbers: map[string]int{}}, r.summary
	// A timed turn that repeats the one before it shows a plain log of whole prompts.
	for c.delayed || c.repeats <= c.differs || c.statesDeltas() {
		request, more, err := f.readRequest()
		if err != nil {
			return err
		} else if !more {
			break
		}
		if err := c.add(f, request); err != nil {
			return f.locate(err)
		}
	}
	onlyNew := c.delayed && c.differs >= c.repeats || c.hasDelay && c.differs > c.repeats
	if c.mode != nil {
		onlyNew = c.statesDeltas()
	}
	if !c.delayed && !onlyNew {
		if c.differs > c.repeats && c.mode == nil {
			r.summary.turnDoubt = fmt.Errorf(`%s: a session's lines do not begin alike, and were taken as whole prompts; if they hold only each turn's new tokens, add "context_mode": "deltas_without_responses"`, f.name)
		}
		f.backlog = replay{reader: r}
		for _, line := range c.lines {
			f.backlog.requests = append(f.backlog.requests, line.heldRequest)
		}
		return nil
	}
	// AIPerf's times are milliseconds with a fraction, and it makes up the text of a turn without ids.
	if r.summary.TimeDoubt = before.TimeDoubt; onlyNew {
		r.summary.WithoutIDs, r.summary.Formats = before.WithoutIDs, before.Formats
		r.noteFormat(aiperf)
	}
	r.summary.FilesShareIDs = r.summary.FilesShareIDs || r.summary.Files > 1 && r.options.Scope == ""
	return r.addConversations(f, &c, onlyNew)
}

func (c *conversations) add(f *file, request Request) (err error) {
	record := &f.record
	line := turnLine{heldRequest: f.hold(request, c.prompts), position: f.position()}
	if record.delay != nil {
		c.delayed, c.hasDelay = c.delayed || record.isLaterTurn(), true
		if line.delay, _, err = parseTime(record.delay, f.reader.timeUnit(aiperf)); err != nil {
			return fmt.Errorf("delay: %w", err)
		}
	}
	if record.contextMode != nil && c.mode == nil {
		c.mode = bytes.ToLower(unquote(record.contextMode))
	}
	id, known := unquote(record.sessionID), false
	if line.session, known = c.numbers[string(id)]; !known || record.sessionID == nil {
		line.session, c.opening = len(c.opening), append(c.opening, 0)
		c.numbers[string(id)] = line.session
	}
	// The id of a partial block changes as the block fills, and so shows nothing.
	switch opening := &c.opening[line.session]; {
	case *opening == 0 || len(record.keys) == 0:
	case *opening == record.keys[0]:
		c.repeats++
	default:
		c.differs++
	}
	if request.Whole > 0 {
		c.opening[line.session] = record.keys[0]
	}
	c.lines = append(c.lines, line)
	return nil
}

func (r *Reader) addConversations(f *file, c *conversations, onlyNew bool) error {
	slices.SortStableFunc(c.lines, func(a, b turnLine) int { return a.session - b.session })
	for rest := c.lines; len(rest) > 0; {
		session, now := &replay{reader: r}, time.Duration(0)
		r.summary.Sessions++
		h := history{session: uint64(r.summary.Sessions), blocks: &branch{}}
		for number := rest[0].session; len(rest) > 0 && rest[0].session == number; rest = rest[1:] {
			held := rest[0].heldRequest
			if held.At == untimed {
				held.At = later(now, rest[0].delay)
			}
			if now = held.At; onlyNew && !h.add(&held) {
				return fmt.Errorf("%v: %w: the limit for a session's history is %d blocks and %d tokens", rest[0].position, ErrTooLarge, MaxKeys, math.MaxInt32)
			}
			session.requests = append(session.requests, held)
		}
		sortByTime(session.requests)
		session.account(f.size / int64(len(c.lines)) * int64(len(session.requests)))
		if err := r.add(session, filepath.Base(f.name)); err != nil {
			return err
		}
	}
	return nil
}

// history is what a session has said so far: its turns, and the answers to them.
type history struct {
	session uint64
	tokens  int64
	// blocks has the keys of the latest prompt's whole blocks. Earlier prompts are their front.
	blocks *branch
	// said stands for all of the history.
	said uint64
	own  []uint64
}

// add turns a request for a turn's new tokens into one for the whole history.
func (h *history) add(turn *heldRequest) (fits bool) {
	start, block := h.tokens, int64(turn.BlockTokens)
	end := start + int64(turn.Tokens)
	if end > math.MaxInt32 || end/block > MaxKeys {
		return false
	}
	// Text without an id, and generated text, is like no other session's.
	h.own = turn.prompt.keys(h.own)
	for int64(len(h.own))*block < max(int64(turn.Tokens), 1) {
		h.own = append(h.own, chain(^h.session, uint64(len(h.own))))
	}
	// A block is named by what came before the turn, and by the turn's block in which it ends.
	for blockEnd := int64(len(h.blocks.keys)+1) * block; blockEnd <= end; blockEnd += block {
		key := h.own[max(blockEnd-1-start, 0)/block]
		if start > 0 {
			key = chain(chain(h.said, uint64(blockEnd)), key)
		}
		h.blocks.keys = append(h.blocks.keys, key)
	}
	if h.said = chain(h.said, h.own[len(h.own)-1]); turn.OutputTokens > 0 {
		h.said = chain(h.said, h.session)
	}
	h.tokens = end + int64(turn.OutputTokens)
	turn.prompt, turn.Tokens, turn.Whole = prompt{h.blocks, len(h.blocks.keys)}, int(end), len(h.blocks.keys)
	return true
}
