package events

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/tinylib/msgp/msgp"
)

// Redactor encodes one engine's batches without token ids. The zero Redactor is ready to use.
type Redactor struct {
	// safe is whether the engine has shown that its blocks are large. Until then hashes are
	// scrambled, because whoever has the hash of a short block can try every token.
	safe bool
	// block is the cipher's input and output, which would be allocated if it were local.
	block [aes.BlockSize]byte
}

// scrambler has one key for the process, so that the recordings of a fleet agree. The key is never written.
var scrambler = sync.OnceValue(func() cipher.Block {
	key := make([]byte, aes.BlockSize)
	_, _ = rand.Read(key)          // It cannot fail.
	block, _ := aes.NewCipher(key) // The size is valid.
	return block
})

// Append adds b to dst as a batch that decodes to the same events.
func (r *Redactor) Append(dst []byte, b *Batch) []byte {
	count, tokens := 0, b.BlockTokens()
	for i := range b.Events {
		count += max(1, len(b.Hashes(&b.Events[i]))/b.widthToWrite(&b.Events[i]))
	}
	// SGLang's blocks have one size, so a restart with another shows at once. vLLM also announces parts of blocks.
	r.safe = tokens >= safeTokens || r.safe && (tokens != 1 || !b.SGLang)
	dst = msgp.AppendFloat64(msgp.AppendArrayHeader(dst, 3), float64(b.Time.UnixMicro())/1e6)
	dst = msgp.AppendArrayHeader(dst, uint32(count))
	for i := range b.Events {
		e := &b.Events[i]
		if e.Action == Cleared {
			dst = msgp.AppendString(msgp.AppendArrayHeader(dst, 1), clearedTag)
			continue
		}
		for hashes := range slices.Chunk(b.Hashes(e), b.widthToWrite(e)) {
			dst = r.appendEvent(dst, b, e, hashes)
		}
	}
	return msgp.AppendInt(dst, b.Rank)
}

// widthToWrite splits a row into its events again only where their width has a meaning.
func (b *Batch) widthToWrite(e *Event) int {
	if e.Action == Stored && !b.Medium(e).GPU {
		return int(e.Width)
	}
	return max(1, len(b.Hashes(e)))
}

func (r *Redactor) appendEvent(dst []byte, b *Batch, e *Event, hashes []uint64) []byte {
	header := len(dst)
	dst = msgp.AppendMapHeader(dst, 0)
	key := func(name string) []byte {
		dst[header]++ // The header of a small map ends in its length.
		return msgp.AppendString(dst, name)
	}
	dst = msgp.AppendString(key(tagKey), [...]string{Stored: storedTag, Removed: removedTag}[e.Action])
	dst = msgp.AppendArrayHeader(key(hashesKey), uint32(len(hashes)))
	for _, hash := range hashes {
		dst = r.appendHash(dst, hash, b.SGLang)
	}
	dst = msgp.AppendString(key(mediumKey), b.Medium(e).Name)
	if e.Group != NoGroup {
		dst = msgp.AppendInt32(key(groupKey), e.Group)
	}
	if e.Action == Removed {
		return dst
	}
	dst = msgp.AppendInt32(key(blockTokensKey), e.BlockTokens)
	if e.HasParent && b.Medium(e).GPU {
		dst = r.appendHash(key(parentKey), e.Parent, b.SGLang)
	}
	if e.HasTokens {
		dst = msgp.AppendNil(msgp.AppendArrayHeader(key(tokensKey), 1))
	}
	if e.FullAttention {
		dst = msgp.AppendString(key(kindKey), fullAttention)
	}
	if e.Opening != 0 {
		dst = msgp.AppendUint32(key(openingKey), e.Opening)
	}
	return dst
}

func (r *Redactor) appendHash(dst []byte, hash uint64, signed bool) []byte {
	if !r.safe {
		clear(r.block[:])
		binary.BigEndian.PutUint64(r.block[:], hash)
		scrambler().Encrypt(r.block[:], r.block[:])
		hash = binary.BigEndian.Uint64(r.block[:])
	}
	lead := byte(uint64Lead)
	if signed {
		lead = int64Lead
	}
	return binary.BigEndian.AppendUint64(append(dst, lead), hash)
}
