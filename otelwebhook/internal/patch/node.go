package patch

import (
	"bytes"
	"strconv"
)

// node is one JSON value.
type node struct {
	key []byte // in an object: unquoted
	raw []byte // as it was written, or nil for null

	opened   bool // children, not raw, is the value
	children list
	// positions finds the members of an object that has more than maxSearched.
	positions map[string]int

	// setBy is the operation, from 1, that put the whole value in its place.
	setBy int
	// touched is set if the patch has put a value somewhere below.
	touched bool
	null    nullKind
}

// maxSearched is the most members among which comparing each key beats a map.
const maxSearched = 16

// nullKind tells apart what the API server's library does: a null in the object is
// like a missing value, but one that an operation has put there is not.
type nullKind uint8

const (
	plainNull nullKind = iota
	writtenNull
	copiedNull
)

func (n *node) isObject() bool     { return n.raw != nil && n.raw[0] == '{' }
func (n *node) isArray() bool      { return n.raw != nil && n.raw[0] == '[' }
func (n *node) isAbsent() bool     { return n.raw == nil && n.null == plainNull }
func (n *node) isCopiedNull() bool { return n.raw == nil && n.null == copiedNull }

// find returns the position among n's children that key names, or -1.
func (n *node) find(key []byte) int {
	if n.isArray() {
		return position(key, n.children.length)
	}
	if n.positions != nil {
		if i, ok := n.positions[string(key)]; ok {
			return i
		}
		return -1
	}
	for i, child := range n.children.all() {
		if bytes.Equal(child.key, key) {
			return i
		}
	}
	return -1
}

// position reads key as one of size places in an array, and returns -1 if it is none.
func position(key []byte, size int) int {
	i, err := strconv.Atoi(string(key))
	switch {
	case err != nil || i >= size || i < -size:
		return -1
	case i < 0:
		return i + size
	}
	return i
}

// setMember puts child into the object n, in place of any member with its key.
func (n *node) setMember(child *node) {
	if i := n.find(child.key); i >= 0 {
		n.children.set(i, child)
		return
	}
	n.children.append(child)
	switch {
	case n.positions != nil:
		n.positions[string(child.key)] = n.children.length - 1
	case n.children.length > maxSearched:
		n.positions = map[string]int{}
		for i, member := range n.children.all() {
			n.positions[string(member.key)] = i
		}
	}
}

// removeChild removes the child at position i. In an object, whose order means nothing,
// the last member takes its place, so that no other position changes.
func (n *node) removeChild(i int) {
	if n.isArray() {
		n.children.remove(i)
		return
	}
	end := n.children.length - 1
	removed, last := n.children.at(i), n.children.at(end)
	n.children.set(i, last)
	n.children.remove(end)
	if n.positions != nil {
		n.positions[string(last.key)] = i
		delete(n.positions, string(removed.key))
	}
}
