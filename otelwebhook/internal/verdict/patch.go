package verdict

import (
	"bytes"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

const jsonPatch = "JSONPatch"

// patchFacts is what can be told about a patch without the object.
type patchFacts struct {
	decoded    bool
	operations int
	hopeless   bool // it applies to no object at all
}

func readPatch(raw []byte) patchFacts {
	if facts, ok := readCommonPatch(raw); ok {
		return facts
	}
	return readPatchFully(raw)
}

// readPatchFully decodes a patch with the library that the API server uses.
func readPatchFully(raw []byte) patchFacts {
	patch, err := jsonpatch.DecodePatch(raw)
	if err != nil {
		return patchFacts{}
	}
	facts := patchFacts{decoded: true, operations: len(patch)}
	for _, operation := range patch {
		path, err := operation.Path()
		from, _ := operation.From()
		if err != nil || !applicable([]byte(operation.Kind()), []byte(path), []byte(from)) {
			facts.hopeless = true
		}
	}
	return facts
}

// readCommonPatch is to readPatchFully what decodeCommon is to decodeFully.
func readCommonPatch(raw []byte) (facts patchFacts, ok bool) {
	c := cursor{data: raw}
	ok = c.array(func() bool {
		var op, path, from []byte
		facts.operations++
		return c.object(func(key []byte) bool {
			switch string(key) {
			case "op":
				return c.plain(&op)
			case "path":
				return c.plain(&path)
			case "from":
				return c.plain(&from)
			}
			return string(key) == "value" && c.skipValue(0)
		}) && len(path) > 0 && applicable(op, path, from)
	})
	facts.decoded = true
	return facts, ok && c.atEnd()
}

// applicable follows the library rather than RFC 6901: it takes any path with a
// slash in it, and the empty one only to replace or test the whole object.
func applicable(op, path, from []byte) bool {
	hasParent := bytes.ContainsRune(path, '/')
	switch string(op) {
	case "add", "remove":
		return hasParent
	case "replace", "test":
		return hasParent || len(path) == 0
	case "move", "copy":
		return hasParent && bytes.ContainsRune(from, '/')
	}
	return false
}
