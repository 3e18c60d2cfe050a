package patch

import (
	"bytes"
	"encoding/json"

	"github.com/otelwebhook/admission/otelwebhook/internal/jsonscan"
)

// This file applies a patch as the API server's library, json-patch v4, does. That
// departs from RFC 6902: replace adds a missing key, negative indexes count from the
// end, and scalars are compared as they are written. The library itself is not used:
// it costs ten times a whole call, takes unbounded memory, names no failed operation,
// and has its limit on copies in a variable that the host program shares.
// TestApplyEqualsTheLibrary holds the two equal. Where the library panics, the API
// server fails the request, so that is a problem like any other here.

// maxCopied is the API server's limit on what copy operations may add.
const maxCopied = 3 << 20

func (d *document) applyAll(patch []Operation) Result {
	for i := range patch {
		if problem := d.apply(&patch[i], i+1); problem != None {
			return Result{problem, i + 1}
		}
	}
	return Result{}
}

// apply applies o, which is operation number of its patch.
func (d *document) apply(o *Operation, number int) (problem Problem) {
	d.scanRoom += scansPerByte * (len(o.Path) + len(o.from) + len(o.value))
	switch {
	case !o.wellFormed():
		return UnknownOperation
	case o.Op == "test":
		problem = d.test(o)
	case len(o.Path) == 0:
		problem = d.replaceRoot(o, number)
	default:
		problem = d.change(o, number)
	}
	if d.exhausted {
		return TooCostly
	}
	return problem
}

func (d *document) replaceRoot(o *Operation, number int) Problem {
	if o.value == nil {
		return WrongType
	}
	root := d.valueOf(o)
	if !d.open(root, nil) {
		return Undecidable // v4.12 ignores the operation, and v4.13 refuses it.
	}
	d.root, root.setBy = root, number
	return None
}

func (d *document) valueOf(o *Operation) *node {
	n := d.newNode(o.value)
	if o.value != nil {
		n.null = writtenNull
	}
	return n
}

func (d *document) change(o *Operation, number int) Problem {
	var value *node
	var problem Problem
	switch o.Op {
	case "remove":
		_, problem = d.take(o.Path, number)
		return problem
	case "move":
		value, problem = d.take(o.from, number)
	case "copy":
		value, problem = d.copyOf(o.from)
	default:
		value = d.valueOf(o)
	}
	if problem != None {
		return problem
	}
	parent, key := d.parentOf(o.Path, true)
	if parent == nil || parent.raw == nil {
		return MissingParent
	}
	value.key, value.setBy = key, number
	if parent.isObject() {
		parent.setMember(value)
		return None
	}
	return putInArray(parent, value, o.Op == "replace")
}

// putInArray puts value where its key says: in place of an element, or before one.
func putInArray(array, value *node, replace bool) Problem {
	elements := &array.children
	places := elements.length + 1
	if replace {
		places--
	}
	switch i := position(value.key, places); {
	case !replace && string(value.key) == "-":
		elements.append(value)
	case i < 0:
		return BadIndex
	case replace:
		elements.set(i, value)
	default:
		elements.insert(i, value)
	}
	return None
}

// take removes the value at path, and returns it.
func (d *document) take(path []byte, number int) (*node, Problem) {
	parent, key := d.parentOf(path, false)
	if parent == nil {
		return nil, MissingParent
	}
	i := parent.find(key)
	switch {
	case i < 0 && parent.isArray():
		return nil, BadIndex
	case i < 0:
		return nil, MissingKey
	}
	value := parent.children.at(i)
	if parent == d.root && isHeader(key) {
		d.headerRemovedBy = number
	}
	parent.removeChild(i)
	return value, None
}

// get returns the value at path. A missing key is a plain null.
func (d *document) get(path []byte) (*node, Problem) {
	parent, key := d.parentOf(path, false)
	if parent == nil {
		return nil, MissingParent
	}
	switch i := parent.find(key); {
	case i >= 0:
		return parent.children.at(i), None
	case parent.isArray():
		return nil, BadIndex
	}
	return d.newNode(nil), None
}

func (d *document) copyOf(path []byte) (*node, Problem) {
	source, problem := d.get(path)
	if problem != None {
		return nil, problem
	}
	if source.raw == nil {
		if source.null == plainNull {
			return d.newNode(nil), None
		}
		d.copied += len("null")
		return &node{null: copiedNull}, None
	}
	text := source.raw
	if source.opened {
		text = d.appendJSON(nil, source, false, 0)
	}
	// The library counts, and later compares, what encoding/json makes of the value.
	size := len(text) + (len(`\u003c`)-1)*(bytes.Count(text, []byte("<"))+bytes.Count(text, []byte(">"))+bytes.Count(text, []byte("&")))
	if d.exhausted || size > jsonscan.MaxDecoded {
		return nil, TooCostly
	}
	text, err := json.Marshal(json.RawMessage(text))
	if err != nil {
		return nil, TooCostly
	}
	d.scanRoom += scansPerByte * len(text)
	d.copied += len(text)
	if d.copied > maxCopied {
		return nil, TooManyCopies
	}
	return d.newNode(text), None
}

// parentOf returns the opened object or array that holds path, or nil, and the last
// key of path. It also returns a copied null, which the library reads as an empty
// object but cannot write to. touch marks the way as leading to a new value.
func (d *document) parentOf(path []byte, touch bool) (parent *node, key []byte) {
	_, rest, _ := bytes.Cut(path, []byte("/"))
	for parent = d.root; !d.exhausted && (d.open(parent, rest) || parent.isCopiedNull()); {
		parent.touched = parent.touched || touch
		var more bool
		key, rest, more = cutKey(rest)
		if !more {
			return parent, key
		}
		i := parent.find(key)
		if i < 0 {
			break
		}
		parent = parent.children.at(i)
	}
	return nil, nil
}

func (d *document) test(o *Operation) Problem {
	have, problem := d.root, None
	if len(o.Path) > 0 {
		have, problem = d.get(o.Path)
	}
	switch {
	case problem != None:
		return problem
	case have.isCopiedNull(), have.isAbsent() && o.value == nil:
		return Undecidable // What the library does here depends on its version and on earlier operations.
	case have.raw == nil && string(o.value) == "null":
		return None
	case have.raw != nil && d.equal(have, d.valueOf(o), 0):
		return None
	}
	return FailedTest
}

// equal compares a value in the document with one in a test. Nulls are equal only
// as plain members of objects: in an array the library panics on them.
func (d *document) equal(have, want *node, depth int) bool {
	if depth > maxDepth || have.isCopiedNull() {
		d.exhausted = true
	}
	if d.exhausted || have.raw == nil || want.raw == nil || have.raw[0] != want.raw[0] {
		return false
	}
	if !d.open(have, nil) || !d.open(want, nil) {
		return bytes.Equal(have.raw, want.raw)
	}
	if have.children.length != want.children.length {
		return false
	}
	for i, child := range have.children.all() {
		if have.isObject() {
			i = want.find(child.key)
		}
		if i < 0 {
			return false
		}
		other := want.children.at(i)
		bothAbsent := have.isObject() && child.isAbsent() && other.isAbsent()
		if !bothAbsent && !d.equal(child, other, depth+1) {
			return false
		}
	}
	return true
}
