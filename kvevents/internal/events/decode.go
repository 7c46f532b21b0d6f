package events

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/tinylib/msgp/msgp"
)

const (
	maxBatchItems  = 1 << 21 // events and hashes together
	maxMediumBytes = 64
	maxBlockTokens = 1 << 20
	// lastSecond is in the year 2255, within what Unix nanoseconds can hold.
	lastSecond = 9e9
	// safeTokens is the size from which a block's hash or digest no longer gives its tokens away.
	safeTokens = 8
)

// Decode replaces b with the batch in payload, or empties b and returns an
// error. It keeps no part of payload, and its errors quote none.
func (b *Batch) Decode(payload []byte) error {
	b.reset()
	if len(payload) > MaxBatchBytes {
		return fmt.Errorf("the batch has %d bytes; the limit is %d", len(payload), MaxBatchBytes)
	}
	d := decoder{reader: reader{input: payload}, batch: b}
	if d.readBatch(); d.failed() {
		b.reset()
		return fmt.Errorf("not a batch of events: expected %s at byte %d of %d", d.wanted, d.at, len(payload))
	}
	return nil
}

func (b *Batch) reset() {
	// Keeping the names of the media saves making them again for each batch.
	if len(b.media) == 0 || len(b.media) > MaxMedia/2 {
		b.media = []Medium{mediumNamed("")} // for events that name none
	}
	*b = Batch{Events: Emptied(b.Events), hashes: Emptied(b.hashes), media: b.media}
}

type decoder struct {
	reader
	batch *Batch
	event Event
	// fieldAt is where each field of the event begins in the input, or zero.
	fieldAt [fields]int32
}

// field is a part of an event that is needed.
type field uint8

const (
	unusedField field = iota
	hashesField
	parentField
	tokensField
	blockTokensField
	mediumField
	adapterField
	extraKeysField
	groupField
	kindField
	openingField // only in recordings
	fields
)

// positions lists the fields after the tag, for events that are arrays.
var positions = [...][]field{
	Stored:  {hashesField, parentField, tokensField, blockTokensField, unusedField, mediumField, adapterField, extraKeysField, groupField, kindField},
	Removed: {hashesField, mediumField, groupField},
	Cleared: nil,
}

// These are the keys of events that are maps, and the tags of all.
const (
	tagKey         = "type"
	hashesKey      = "block_hashes"
	parentKey      = "parent_block_hash"
	tokensKey      = "token_ids"
	blockTokensKey = "block_size"
	mediumKey      = "medium"
	groupKey       = "group_idx"
	kindKey        = "kv_cache_spec_kind"
	openingKey     = "opening_digest"

	storedTag  = "BlockStored"
	removedTag = "BlockRemoved"
	clearedTag = "AllBlocksCleared"

	fullAttention = "full_attention"
)

func fieldNamed(key []byte) field {
	switch string(key) {
	case hashesKey:
		return hashesField
	case parentKey:
		return parentField
	case tokensKey:
		return tokensField
	case blockTokensKey:
		return blockTokensField
	case mediumKey:
		return mediumField
	case "lora_name":
		return adapterField
	case "extra_keys":
		return extraKeysField
	case groupKey:
		return groupField
	case kindKey:
		return kindField
	case openingKey:
		return openingField
	}
	return unusedField
}

func actionNamed(tag []byte) Action {
	switch string(tag) {
	case storedTag:
		return Stored
	case removedTag:
		return Removed
	case clearedTag:
		return Cleared
	}
	return unknownAction
}

func (d *decoder) readBatch() {
	parts := d.arrayLen()
	if parts < 2 {
		d.fail("a time and events")
	}
	seconds := d.number()
	if !(seconds >= 0 && seconds < lastSecond) {
		d.fail("a time in Unix seconds")
	}
	d.batch.Time = time.UnixMicro(int64(math.Round(seconds * 1e6)))
	for left := d.arrayLen(); left > 0 && !d.failed(); left-- {
		start := d.at
		if d.readEvent() {
			left -= d.readRepeats(start, left-1)
		}
	}
	if parts > 2 && !d.skipNil() {
		d.batch.Rank = int(d.natural(math.MaxInt32))
	}
	d.skip(parts - 3)
	if len(d.rest()) > 0 {
		d.fail("the end")
	}
}

// readEvent reports whether it added an event to the batch.
func (d *decoder) readEvent() bool {
	d.event, d.fieldAt, d.signed = Event{Group: NoGroup}, [fields]int32{}, false
	if lead := d.lead(); lead&^fixLenMask != fixarrayLead && d.next() == msgp.MapType {
		d.readMap()
	} else {
		d.readArray()
	}
	b, e := d.batch, &d.event
	if e.Action != unknownAction && e.Action != Cleared && d.fieldAt[hashesField] == 0 {
		d.fail("block hashes")
	}
	if d.checkRoom(1); d.failed() || e.Action == unknownAction || e.Action != Cleared && e.Width == 0 {
		return false
	}
	// vLLM's hashes were signed only before its events had a medium.
	b.SGLang = b.SGLang || b.Medium(e).sglang || d.signed && e.Medium != 0
	if !e.HasParent && e.HasTokens && e.Opening == 0 && e.BlockTokens >= safeTokens && b.StoresOnGPU(e) {
		e.Opening = d.digestOpening()
	}
	b.add(e)
	return true
}

// readRepeats reads up to limit events that are, but for their one hash, the same
// bytes as the last, which began at start. Most of vLLM's events are such.
func (d *decoder) readRepeats(start, limit int) (read int) {
	b, e := d.batch, &d.event
	hashAt := int(d.fieldAt[hashesField]) + 1
	if e.Width != 1 || e.Action == Cleared || b.StoresOnGPU(e) || d.input[hashAt-1] != fixarrayLead+1 || d.input[hashAt] != uint64Lead {
		return 0
	}
	size, before, after := d.at-start, d.input[start:hashAt+1], d.input[hashAt+wideHashBytes:d.at]
	limit = min(limit, maxBatchItems-len(b.Events)-len(b.hashes))
	for rest := d.rest(); read < limit && len(rest) >= size; rest, read = rest[size:], read+1 {
		if !bytes.Equal(rest[:len(before)], before) || !bytes.Equal(rest[size-len(after):size], after) {
			break
		}
		b.hashes = append(b.hashes, binary.BigEndian.Uint64(rest[len(before):]))
	}
	d.at += read * size
	b.Events[len(b.Events)-1].end += int32(read)
	return read
}

func (d *decoder) readArray() {
	n := d.arrayLen() - 1
	if n < 0 {
		d.fail("an event's tag")
		return
	}
	d.event.Action = actionNamed(d.text())
	known := positions[d.event.Action]
	known = known[:min(n, len(known))]
	for _, f := range known {
		if !d.skipNil() {
			d.readField(f)
		}
	}
	d.skip(n - len(known))
}

func (d *decoder) readMap() {
	n := d.mapLen()
	// The tag says whether the other fields can be read. Engines put it first, but need not.
	start, before := d.at, 0
	for ; before < n && string(d.text()) != tagKey; before++ {
		d.skip(1)
	}
	if before == n {
		d.fail("an event's tag")
	}
	d.event.Action = actionNamed(d.text())
	if before == 0 {
		n--
	} else if !d.failed() {
		d.at = start
	}
	if d.event.Action == unknownAction {
		d.skip(2 * n)
		return
	}
	for ; n > 0 && !d.failed(); n-- {
		if f := fieldNamed(d.text()); !d.skipNil() {
			d.readField(f)
		}
	}
}

// readField reads a value that is not nil.
func (d *decoder) readField(f field) {
	b, e := d.batch, &d.event
	d.fieldAt[f] = int32(d.at)
	// SGLang has fields of other types where vLLM has the group and its kind.
	switch {
	case f == hashesField:
		n := d.arrayLen()
		if d.checkRoom(n); d.failed() {
			return
		}
		e.first, e.end, e.Width = int32(len(b.hashes)), int32(len(b.hashes)+n), int32(n)
		b.hashes = slices.Grow(b.hashes, n)[:e.end]
		d.hashes(b.Hashes(e))
	case f == mediumField:
		e.Medium = d.readMedium()
	case f == groupField && d.atInteger():
		e.Group = d.natural(math.MaxInt32)
	case f == parentField:
		e.Parent, e.HasParent = d.hash(), true
	case f == tokensField:
		n := d.arrayLen()
		e.HasTokens = n > 0
		d.skip(n)
	case f == blockTokensField:
		e.BlockTokens = d.natural(maxBlockTokens)
	case f == kindField && d.next() == msgp.StrType:
		kind := d.text()
		e.FullAttention = bytes.HasSuffix(kind, []byte(fullAttention)) || string(kind) == "mla_attention"
	case f == openingField:
		e.Opening = uint32(d.natural(math.MaxInt32))
	default:
		d.skip(1)
	}
}

// digestOpening digests all that goes into the hash of the event's first block. It is zero without its tokens.
func (d *decoder) digestOpening() uint32 {
	tokens := d.leading(tokensField, int(d.event.BlockTokens))
	if tokens == nil {
		return 0
	}
	var digest xxhash.Digest
	digest.Reset()
	for _, part := range [...][]byte{tokens, d.leading(adapterField, 1), d.leading(extraKeysField, 1)} {
		_, _ = digest.Write(part) // It cannot fail.
	}
	return max(1, uint32(digest.Sum64())&math.MaxInt32)
}

// leading returns the bytes of the first n items of a field, or of its one value.
// It is nil if there are fewer, or if the first is nil.
func (d *decoder) leading(f field, n int) []byte {
	r := reader{input: d.input, at: int(d.fieldAt[f])}
	if r.at == 0 || r.next() == msgp.ArrayType && r.arrayLen() < n || r.lead() == nilLead {
		return nil
	}
	start := r.at
	r.skip(n)
	return d.input[start:r.at]
}

var withinRoom = fmt.Sprintf("at most %d events and hashes", maxBatchItems)

func (d *decoder) checkRoom(items int) {
	if len(d.batch.Events)+len(d.batch.hashes)+items > maxBatchItems {
		d.fail(withinRoom)
	}
}

func (d *decoder) readMedium() uint8 {
	b, name := d.batch, d.text()
	for i := range b.media {
		if b.media[i].Name == string(name) {
			return uint8(i)
		}
	}
	if len(name) > maxMediumBytes || len(b.media) == MaxMedia {
		d.fail(fmt.Sprintf("at most %d media, with names of up to %d bytes", MaxMedia, maxMediumBytes))
		return 0
	}
	b.media = append(b.media, mediumNamed(string(name)))
	return uint8(len(b.media) - 1)
}
