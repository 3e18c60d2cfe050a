// Package wire watches the bytes of a call go by without changing them. [Body] tees the
// request and [Writer] the answer.
//
// Both are guarded by their call's lock. The methods that a handler calls take it, and
// all others need it held, unless they say otherwise.
package wire

import (
	"math/bits"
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
	// joinPools has, at index n, buffers of 1<<n bytes in which to join chunks.
	joinPools [bits.UintSize]sync.Pool
	// spent is how much of the budget is in use.
	spent atomic.Int64
)

// kept is a copy of some text. It is a jsonscan.Buffer.
type kept struct {
	// limit is the most that the process may keep, for this copy still to grow.
	limit int64
	// head is filled first. Unless the owner gives one, it is the borrowed chunk.
	head     []byte
	borrowed *chunk
	chunks   []*chunk
	joined   *[]byte // what head is part of, once chunks have been joined
	size     int
	reserved int64
	lost     bool
}

// Add appends p. If that finds no room, the copy is lost.
func (k *kept) Add(p []byte) {
	if k.lost || len(p) == 0 {
		return
	}
	if k.head == nil {
		k.borrowed = chunkPool.Get().(*chunk)
		k.head = k.borrowed[:0]
	}
	n := min(len(p), cap(k.head)-len(k.head))
	k.head = append(k.head, p[:n]...)
	k.size += n
	for p = p[n:]; len(p) > 0; p = p[n:] {
		used := (k.size - len(k.head)) % chunkSize
		if used == 0 && !k.grow() {
			k.Lose()
			return
		}
		n = copy(k.chunks[len(k.chunks)-1][used:], p)
		k.size += n
	}
}

func (k *kept) grow() bool {
	k.reserved += chunkSize
	if spent.Add(chunkSize) > k.limit {
		return false
	}
	k.chunks = append(k.chunks, chunkPool.Get().(*chunk))
	return true
}

// Bytes returns the copy in one piece, or nil if it is lost. That is valid until k changes.
func (k *kept) Bytes() []byte {
	if len(k.chunks) == 0 {
		return k.head
	}
	// The new head has all the room that the chunks had, since that stays reserved.
	room := len(k.head) + len(k.chunks)*chunkSize
	joined := borrowJoined(room)
	whole := append((*joined)[:0:room], k.head...)
	for _, c := range k.chunks {
		whole = append(whole, c[:min(chunkSize, k.size-len(whole))]...)
		chunkPool.Put(c)
	}
	returnJoined(k.joined)
	k.head, k.chunks, k.joined = whole, nil, joined
	return whole
}

func borrowJoined(size int) *[]byte {
	n := bits.Len(uint(size - 1))
	if buffer, ok := joinPools[n].Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, 1<<n))
}

func returnJoined(buffer *[]byte) {
	if buffer != nil {
		joinPools[bits.Len(uint(len(*buffer)-1))].Put(buffer)
	}
}

// Clear empties the copy, and keeps its room.
func (k *kept) Clear() { k.head, k.size = k.Bytes()[:0], 0 }

// Lose gives the memory and the budget back for good.
func (k *kept) Lose() {
	for _, c := range k.chunks {
		chunkPool.Put(c)
	}
	if k.borrowed != nil {
		chunkPool.Put(k.borrowed)
	}
	returnJoined(k.joined)
	if k.reserved > 0 {
		spent.Add(-k.reserved)
	}
	*k = kept{lost: true}
}
