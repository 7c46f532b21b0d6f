package kvevents

import "github.com/tinylib/msgp/msgp"

// Redactor rewrites one engine's batches for a recording. The zero Redactor is ready to use.
type Redactor struct{}

// Append adds b to dst as a msgpack batch that counts as b does, but has no token id.
func (r *Redactor) Append(dst []byte, b *Batch) []byte {
	dst = msgp.AppendFloat64(msgp.AppendArrayHeader(dst, 3), float64(b.time.UnixMicro())/1e6)
	dst = msgp.AppendArrayHeader(dst, uint32(len(b.events)))
	for i := range b.events {
		e := &b.events[i]
		if e.action == cleared {
			dst = msgp.AppendString(msgp.AppendArrayHeader(dst, 1), "AllBlocksCleared")
			continue
		}
		dst = msgp.AppendArrayHeader(dst, 1+uint32(len(positions[e.action])))
		dst = msgp.AppendString(dst, [...]string{stored: "BlockStored", removed: "BlockRemoved"}[e.action])
		for _, f := range positions[e.action] {
			switch {
			case f == hashesField:
				dst = msgp.AppendArrayHeader(dst, uint32(e.end-e.first))
				for _, hash := range b.hashesOf(e) {
					dst = msgp.AppendUint64(dst, hash)
				}
			case f == parentField && e.hasParent:
				dst = msgp.AppendUint64(dst, e.parent)
			case f == tokensField && e.hasTokens:
				dst = msgp.AppendNil(msgp.AppendArrayHeader(dst, 1))
			case f == blockTokensField:
				dst = msgp.AppendInt32(dst, e.blockTokens)
			case f == mediumField:
				dst = msgp.AppendString(dst, b.media[e.medium])
			case f == groupField && e.group != noGroup:
				dst = msgp.AppendInt32(dst, e.group)
			case f == kindField && e.fullAttention:
				dst = msgp.AppendString(dst, "full_attention")
			default:
				dst = msgp.AppendNil(dst)
			}
		}
	}
	return msgp.AppendInt(dst, b.rank)
}
