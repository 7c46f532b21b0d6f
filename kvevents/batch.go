package kvevents

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// MaxBatchBytes is the size of the largest batch that is decoded.
const MaxBatchBytes = 64 << 20

const (
	maxBatchItems  = 1 << 21 // events and hashes together
	maxBatchMedia  = 64
	maxMediumBytes = 64
	maxBlockTokens = 1 << 20
	// keptItems is the most room that a buffer keeps for the next batch.
	keptItems = 1 << 16
	// lastSecond is in the year 2255, within what Unix nanoseconds can hold.
	lastSecond = 9e9
)

// Batch is one decoded message of an engine. It is for programs that must read
// the rank before they can choose an [Observer]; others call [Observer.Feed].
// The zero Batch is empty, and decoding into one again reuses its memory.
type Batch struct {
	time   time.Time
	rank   int
	events []event
	hashes []uint64 // of all events, in order
	media  []string // as the engine spells them
}

type action uint8

const (
	unknownAction action = iota
	stored
	removed
	cleared
)

// noGroup is the group of an event that names none.
const noGroup = -1

type event struct {
	parent      uint64
	first, end  int32 // in Batch.hashes
	blockTokens int32
	group       int32
	action      action
	medium      uint8 // in Batch.media
	hasParent   bool
	hasTokens   bool
	// fullAttention is whether the event says that its group keeps every block of a prompt.
	fullAttention bool
}

// Time returns when the engine made the batch, by its own clock.
func (b *Batch) Time() time.Time { return b.time }

// Rank returns the engine's data-parallel rank, or 0 if the batch names none.
func (b *Batch) Rank() int { return b.rank }

// Decode replaces b with the batch in payload, or empties b and returns an
// error. It keeps no part of payload, and its errors quote none.
func (b *Batch) Decode(payload []byte) error {
	b.reset()
	if len(payload) > MaxBatchBytes {
		return fmt.Errorf("kvevents: the batch has %d bytes; the limit is %d", len(payload), MaxBatchBytes)
	}
	r := reader{input: payload}
	b.read(&r)
	if r.failed() {
		b.reset()
		return fmt.Errorf("kvevents: not a batch of events: expected %s at byte %d of %d", r.wanted, r.at, len(payload))
	}
	return nil
}

func (b *Batch) reset() {
	// Keeping the names of the media saves making them again for each batch.
	if len(b.media) > maxBatchMedia/2 {
		b.media = nil
	}
	*b = Batch{events: emptied(b.events), hashes: emptied(b.hashes), media: b.media}
}

// emptied returns buffer with no items, and without the room that one huge batch needed.
func emptied[T any](buffer []T) []T {
	if cap(buffer) > keptItems {
		return nil
	}
	return buffer[:0]
}

func (b *Batch) hashesOf(e *event) []uint64 { return b.hashes[e.first:e.end] }

func (b *Batch) read(r *reader) {
	fields := r.arrayLen()
	if fields < 2 {
		r.fail("a time and events")
	}
	seconds := r.number()
	if !(seconds >= 0 && seconds < lastSecond) {
		r.fail("a time in Unix seconds")
	}
	b.time = time.UnixMicro(int64(math.Round(seconds * 1e6)))
	for n := r.arrayLen(); n > 0 && !r.failed(); n-- {
		b.readEvent(r)
	}
	if fields > 2 && !r.skipNil() {
		b.rank = int(r.natural(math.MaxInt32))
	}
	r.skip(fields - 3)
	if len(r.rest()) > 0 {
		r.fail("the end")
	}
}

// field is a part of an event that the observer needs.
type field uint8

const (
	unusedField field = iota
	hashesField
	parentField
	tokensField
	blockTokensField
	mediumField
	groupField
	kindField
)

// positions lists the fields after the tag, for events that are arrays.
var positions = [...][]field{
	stored:  {hashesField, parentField, tokensField, blockTokensField, unusedField, mediumField, unusedField, unusedField, groupField, kindField},
	removed: {hashesField, mediumField, groupField},
	cleared: nil,
}

func fieldNamed(key []byte) field {
	switch string(key) {
	case "block_hashes":
		return hashesField
	case "parent_block_hash":
		return parentField
	case "token_ids":
		return tokensField
	case "block_size":
		return blockTokensField
	case "medium":
		return mediumField
	case "group_idx":
		return groupField
	case "kv_cache_spec_kind":
		return kindField
	}
	return unusedField
}

func actionNamed(tag []byte) action {
	switch string(tag) {
	case "BlockStored":
		return stored
	case "BlockRemoved":
		return removed
	case "AllBlocksCleared":
		return cleared
	}
	return unknownAction
}

func (b *Batch) readEvent(r *reader) {
	if len(b.media) == 0 {
		b.media = append(b.media, "GPU") // for events that name no medium
	}
	e := event{group: noGroup, first: -1}
	if r.next() == msgp.MapType {
		b.readMap(r, &e)
	} else {
		b.readArray(r, &e)
	}
	switch {
	case e.action == unknownAction:
	case e.action != cleared && e.first < 0:
		r.fail("block hashes")
	case e.action == cleared || e.end > e.first:
		b.checkRoom(r, 1)
		b.events = append(b.events, e)
	}
}

func (b *Batch) readArray(r *reader, e *event) {
	n := r.arrayLen() - 1
	if n < 0 {
		r.fail("an event's tag")
		return
	}
	e.action = actionNamed(r.text())
	known := positions[e.action][:min(n, len(positions[e.action]))]
	for _, f := range known {
		if !r.skipNil() {
			b.readField(r, e, f)
		}
	}
	r.skip(n - len(known))
}

func (b *Batch) readMap(r *reader, e *event) {
	n := r.mapLen()
	// The tag says whether the other fields can be read. Engines put it first, but need not.
	start, before := r.at, 0
	for ; before < n && string(r.text()) != "type"; before++ {
		r.skip(1)
	}
	if before == n {
		r.fail("an event's tag")
	}
	e.action = actionNamed(r.text())
	if before == 0 {
		n--
	} else if !r.failed() {
		r.at = start
	}
	if e.action == unknownAction {
		r.skip(2 * n)
		return
	}
	for ; n > 0 && !r.failed(); n-- {
		if f := fieldNamed(r.text()); !r.skipNil() {
			b.readField(r, e, f)
		}
	}
}

// readField reads a value that is not nil.
func (b *Batch) readField(r *reader, e *event, f field) {
	// SGLang has fields of other types where vLLM has the group and its kind.
	switch {
	case f == hashesField:
		n := r.arrayLen()
		b.checkRoom(r, n)
		e.first = int32(len(b.hashes))
		for ; n > 0 && !r.failed(); n-- {
			b.hashes = append(b.hashes, r.hash())
		}
		e.end = int32(len(b.hashes))
	case f == mediumField:
		e.medium = b.readMedium(r)
	case f == groupField && r.atInteger():
		e.group = r.natural(math.MaxInt32)
	case f == parentField:
		e.parent, e.hasParent = r.hash(), true
	case f == tokensField:
		n := r.arrayLen()
		e.hasTokens = n > 0
		r.skip(n)
	case f == blockTokensField:
		e.blockTokens = r.natural(maxBlockTokens)
	case f == kindField && r.next() == msgp.StrType:
		kind := r.text()
		e.fullAttention = bytes.HasSuffix(kind, []byte("full_attention")) || string(kind) == "mla_attention"
	default:
		r.skip(1)
	}
}

var withinRoom = fmt.Sprintf("at most %d events and hashes", maxBatchItems)

func (b *Batch) checkRoom(r *reader, items int) {
	if len(b.events)+len(b.hashes)+items > maxBatchItems {
		r.fail(withinRoom)
	}
}

func (b *Batch) readMedium(r *reader) uint8 {
	name := r.text()
	for i, known := range b.media {
		if known == string(name) {
			return uint8(i)
		}
	}
	if len(name) > maxMediumBytes || len(b.media) == maxBatchMedia {
		r.fail(fmt.Sprintf("at most %d media, with names of up to %d bytes", maxBatchMedia, maxMediumBytes))
		return 0
	}
	b.media = append(b.media, string(name))
	return uint8(len(b.media) - 1)
}

// BlockTokens returns the size of the blocks that the batch stores on the GPU, or 0 if it stores none.
func (b *Batch) BlockTokens() (tokens int) {
	for i := range b.events {
		if e := &b.events[i]; e.action == stored && onDevice(b.media[e.medium]) {
			tokens = max(tokens, int(e.blockTokens))
		}
	}
	return tokens
}
