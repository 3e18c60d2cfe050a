package patch

import (
	"iter"
	"slices"
)

// blockSize is the most nodes that one insertion or removal moves.
const blockSize = 512

// list is a sequence of nodes. It is kept in blocks, because in one slice a patch that
// works at the front of a long array would take quadratic time.
type list struct {
	blocks [][]*node
	length int
}

// locate returns the block that holds position i, and the position within it.
func (l *list) locate(i int) (block, within int) {
	for i >= len(l.blocks[block]) {
		i -= len(l.blocks[block])
		block++
	}
	return block, i
}

func (l *list) at(i int) *node {
	block, i := l.locate(i)
	return l.blocks[block][i]
}

func (l *list) set(i int, n *node) {
	block, i := l.locate(i)
	l.blocks[block][i] = n
}

func (l *list) append(n *node) {
	if len(l.blocks) == 0 || len(l.blocks[len(l.blocks)-1]) >= blockSize {
		l.blocks = append(l.blocks, make([]*node, 0, 8))
	}
	last := &l.blocks[len(l.blocks)-1]
	*last = append(*last, n)
	l.length++
}

// insert puts n before position i, which may be the length.
func (l *list) insert(i int, n *node) {
	if i == l.length {
		l.append(n)
		return
	}
	block, i := l.locate(i)
	grown := slices.Insert(l.blocks[block], i, n)
	l.blocks[block] = grown
	l.length++
	if len(grown) > blockSize {
		l.blocks = slices.Replace(l.blocks, block, block+1, grown[:blockSize/2], slices.Clone(grown[blockSize/2:]))
	}
}

func (l *list) remove(i int) {
	block, i := l.locate(i)
	l.blocks[block] = slices.Delete(l.blocks[block], i, i+1)
	l.length--
}

func (l *list) all() iter.Seq2[int, *node] {
	return func(yield func(int, *node) bool) {
		i := 0
		for _, block := range l.blocks {
			for _, n := range block {
				if !yield(i, n) {
					return
				}
				i++
			}
		}
	}
}
