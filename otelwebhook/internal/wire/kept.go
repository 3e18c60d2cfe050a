// Package wire watches the bytes of a call go by without changing them. [Body] tees the
// request and [Writer] the answer.
//
// Both are guarded by their call's lock. The methods that a handler calls take it, and
// all others need it held, unless they say otherwise.
package wire

import (
	"sync"
	"sync/atomic"
)

const (
	// chunkSize is what a body may keep without asking. Most bodies are smaller.
	chunkSize = 16 << 10
	// budget is what all calls in the process may keep beyond that. Requests get only
	// a part, since an answer is needed for any verdict, and an object only for a patch's.
	budget        = 32 << 20
	requestBudget = 24 << 20
)

type chunk [chunkSize]byte

var (
	chunkPool = sync.Pool{New: func() any { return new(chunk) }}
	// spent is how much of the budget is in use.
	spent atomic.Int64
)

// kept is a copy of a body from its first byte.
type kept struct {
	head     []byte // its capacity is the owner's, and is filled first
	chunks   []*chunk
	size     int
	reserved int64
	lost     bool // there was no room
}

// add appends p. If the process would then keep more than limit, the copy is lost.
func (k *kept) add(p []byte, limit int64) {
	if k.lost {
		return
	}
	n := min(len(p), cap(k.head)-len(k.head))
	k.head = append(k.head, p[:n]...)
	k.size += n
	for p = p[n:]; len(p) > 0; p = p[n:] {
		used := (k.size - len(k.head)) % chunkSize
		if used == 0 && !k.grow(limit) {
			k.drop()
			return
		}
		n = copy(k.chunks[len(k.chunks)-1][used:], p)
		k.size += n
	}
}

func (k *kept) grow(limit int64) bool {
	k.reserved += chunkSize
	if spent.Add(chunkSize) > limit {
		return false
	}
	k.chunks = append(k.chunks, chunkPool.Get().(*chunk))
	return true
}

// bytes returns the copy in one piece.
func (k *kept) bytes() []byte {
	if len(k.chunks) == 0 {
		return k.head
	}
	whole := append(make([]byte, 0, k.size), k.head...)
	for _, c := range k.chunks {
		whole = append(whole, c[:min(chunkSize, k.size-len(whole))]...)
		chunkPool.Put(c)
	}
	k.head, k.chunks = whole, nil
	return whole
}

// drop gives the memory and the budget back.
func (k *kept) drop() {
	for _, c := range k.chunks {
		chunkPool.Put(c)
	}
	if k.reserved > 0 {
		spent.Add(-k.reserved)
	}
	*k = kept{lost: true}
}
