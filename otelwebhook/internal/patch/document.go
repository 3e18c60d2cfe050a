package patch

import (
	"bytes"
	"strconv"

	"github.com/otelwebhook/admission/otelwebhook/internal/jsonscan"
)

// The limits on the work of applying one patch.
const (
	maxNodes = 50_000
	maxDepth = 1_000
	// Text is scanned again each time that an operation goes deeper into it than those
	// before. scansPerByte keeps that linear, and is more levels than real objects have.
	scansPerByte = 32
	freeScanning = 1 << 20
)

// document is a JSON object that is being patched. It is parsed only as far as the
// patch's paths lead.
type document struct {
	root     *node
	spare    []node // allocated ahead
	nodes    int
	scanRoom int // bytes that may still be scanned
	copied   int // bytes that copy operations have added
	// headerRemovedBy is the last operation, from 1, that removed kind or apiVersion.
	headerRemovedBy int
	// exhausted is set past a limit, and if the object turns out to be no JSON.
	// The result of the operation at hand then means nothing.
	exhausted bool
}

// newDocument takes text that starts with the object.
func newDocument(text []byte) *document {
	d := &document{scanRoom: freeScanning + scansPerByte*len(text)}
	d.root = d.newNode(text)
	return d
}

func (d *document) newNode(raw []byte) *node {
	if len(d.spare) == 0 {
		d.spare = make([]node, min(max(d.nodes, 16), 256))
	}
	n := &d.spare[0]
	d.spare = d.spare[1:]
	if string(raw) != "null" {
		n.raw = raw
	}
	d.nodes++
	d.exhausted = d.exhausted || d.nodes > maxNodes
	return n
}

// open parses one level of n, and reports whether it is an object or an array. The
// parents along path, which leads from n and may be nil, are opened in the same pass.
func (d *document) open(n *node, path []byte) bool {
	if n.opened || !n.isObject() && !n.isArray() {
		return n.opened
	}
	c := jsonscan.NewCursor(n.raw)
	d.parse(n, &c, path)
	d.scanRoom -= c.Consumed()
	d.exhausted = d.exhausted || !n.opened || d.scanRoom < 0
	return n.opened
}

// parse consumes n, which is an object or an array, and gives it its children.
func (d *document) parse(n *node, c *jsonscan.Cursor, path []byte) {
	next, rest, descend := cutKey(path)
	child := func(onPath bool) *node {
		if first := c.Peek(); onPath && descend && (first == '{' || first == '[') {
			child := d.newNode(c.Rest())
			d.parse(child, c, rest)
			d.exhausted = d.exhausted || !child.opened
			return child
		}
		value := c.UncheckedValue()
		d.exhausted = d.exhausted || value == nil
		return d.newNode(value)
	}
	start := c.Consumed()
	if n.isObject() {
		n.opened = c.Object(func(key []byte) bool {
			key = jsonscan.Unquote(key)
			member := child(bytes.Equal(key, next))
			member.key = key
			n.setMember(member)
			return !d.exhausted
		})
	} else {
		index := -1
		if descend {
			index, _ = strconv.Atoi(string(next))
		}
		n.opened = c.Array(func() bool {
			n.children.append(child(n.children.length == index))
			return !d.exhausted
		})
	}
	n.raw = n.raw[:c.Consumed()-start]
}

// cutKey returns the first key of a path that has no leading slash, and what follows.
func cutKey(path []byte) (key, rest []byte, more bool) {
	key, rest, more = bytes.Cut(path, []byte("/"))
	if bytes.IndexByte(key, '~') >= 0 {
		key = bytes.ReplaceAll(bytes.ReplaceAll(key, []byte("~1"), []byte("/")), []byte("~0"), []byte("~"))
	}
	return key, rest, more
}

// appendJSON appends n to text. With changedOnly it writes a skeleton: the values that
// the patch has set, and the way to them.
func (d *document) appendJSON(text []byte, n *node, changedOnly bool, depth int) []byte {
	switch {
	case depth > maxDepth || len(text) > jsonscan.MaxDecoded, !n.opened && len(text)+len(n.raw) > jsonscan.MaxDecoded:
		d.exhausted = true
		return text
	case n.raw == nil:
		return append(text, "null"...)
	case !n.opened:
		return append(text, n.raw...)
	}
	changedOnly = changedOnly && n.setBy == 0
	text = append(text, n.raw[0])
	empty := len(text)
	for _, child := range n.children.all() {
		if changedOnly && child.setBy == 0 && !child.touched {
			continue
		}
		if len(text) > empty {
			text = append(text, ',')
		}
		if n.isObject() {
			text = append(appendQuoted(text, child.key), ':')
		}
		text = d.appendJSON(text, child, changedOnly, depth+1)
	}
	return append(text, n.raw[len(n.raw)-1])
}

func appendQuoted(text, key []byte) []byte {
	const digits = "0123456789abcdef"
	text = append(text, '"')
	for _, c := range key {
		switch {
		case len(text) > jsonscan.MaxDecoded:
			return text
		case c < ' ':
			text = append(text, '\\', 'u', '0', '0', digits[c>>4], digits[c&0xf])
		case c == '"' || c == '\\':
			text = append(text, '\\', c)
		default:
			text = append(text, c)
		}
	}
	return append(text, '"')
}
