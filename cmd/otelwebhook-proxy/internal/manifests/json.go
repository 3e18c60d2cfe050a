package manifests

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// parseJSON returns the tree of valid JSON. The YAML parser refuses some, such as an escaped emoji.
func parseJSON(text []byte) *yaml.Node {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return nextValue(decoder)
}

func nextValue(decoder *json.Decoder) *yaml.Node {
	token, _ := decoder.Token() // The text is valid.
	switch token := token.(type) {
	case json.Delim:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.More() {
			n.Content = append(n.Content, nextValue(decoder))
		}
		_, _ = decoder.Token()
		return n
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token, Style: yaml.DoubleQuotedStyle}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}

// appendJSON writes a tree that has come from JSON.
func appendJSON(out []byte, n *yaml.Node) []byte {
	switch {
	case n.Tag == "!!str":
		buffer := bytes.NewBuffer(out)
		encoder := json.NewEncoder(buffer)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(n.Value) // Every string has an encoding.
		return buffer.Bytes()
	case n.Kind == yaml.ScalarNode:
		return append(out, n.Value...)
	}
	brackets, joints := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, joints = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out = append(out, joints[i%2])
		}
		out = appendJSON(out, child)
	}
	return append(out, brackets[1])
}
