package trace

import "slices"

// promptTree holds prompts so that each distinct key is stored once. It finds a
// branch by its first key.
type promptTree map[uint64]*branch

// branch is the keys that a prompt added to the tree, after those it shared.
type branch struct {
	shared prompt
	keys   []uint64
}

// prompt is a path from the root of the tree into a branch.
type prompt struct {
	last   *branch
	length int
}

func (t promptTree) add(keys []uint64) (p prompt) {
	for p.length < len(keys) {
		rest := keys[p.length:]
		next := t[rest[0]]
		if next == nil || next.shared != p {
			next = &branch{shared: p, keys: slices.Clone(rest)}
			t[rest[0]] = next
		}
		same := 0
		for same < min(len(rest), len(next.keys)) && rest[same] == next.keys[same] {
			same++
		}
		p = prompt{next, p.length + same}
	}
	return p
}

// keys writes the prompt's keys over buffer.
func (p prompt) keys(buffer []uint64) []uint64 {
	keys := slices.Grow(buffer[:0], p.length)[:p.length]
	for ; p.last != nil; p = p.last.shared {
		copy(keys[p.last.shared.length:p.length], p.last.keys)
	}
	return keys
}
