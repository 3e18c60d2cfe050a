package manifests

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func hasAlias(n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || slices.ContainsFunc(n.Content, hasAlias)
}

// withoutAliases returns a tree with a copy for each alias, so that a change has one place.
func withoutAliases(n *yaml.Node) *yaml.Node {
	copied := *n
	if n.Kind == yaml.AliasNode {
		copied = *n.Alias
		copied.HeadComment, copied.LineComment, copied.FootComment = n.HeadComment, n.LineComment, n.FootComment
	}
	copied.Anchor, copied.Content = "", slices.Clone(copied.Content)
	for i, child := range copied.Content {
		copied.Content[i] = withoutAliases(child)
	}
	return &copied
}

// keepValues changes the nodes that the encoder would give another meaning.
func keepValues(n *yaml.Node) {
	switch {
	case n.Tag == "!!merge": // It would write the tag.
		n.Tag = ""
	case n.Style&(yaml.FoldedStyle|yaml.LiteralStyle) != 0 && strings.TrimLeft(n.Value, " \t\n") != n.Value: // It would misstate the indent.
		n.Style = yaml.DoubleQuotedStyle
	case n.Style&yaml.FoldedStyle != 0 && strings.Contains(strings.TrimSuffix(n.Value, "\n"), "\n"): // It would add line ends.
		n.Style = yaml.LiteralStyle
	}
	for _, child := range n.Content {
		if n.Style&yaml.FlowStyle != 0 && child.Tag == "!!null" && child.Value == "" { // It would write an empty string.
			child.Value = "null"
		}
		keepValues(child)
	}
}

// layoutOf takes the layout from a document's first nested mapping and its first list.
func layoutOf(root *yaml.Node) layout {
	indent, _ := firstIndent(root, yaml.MappingNode)
	itemIndent, _ := firstIndent(root, yaml.SequenceNode)
	return layout{indent: max(indent, 2), indentedItems: itemIndent > 0}
}

// firstIndent returns how far the first block of a kind stands to the right of its key.
func firstIndent(n *yaml.Node, kind yaml.Kind) (indent int, found bool) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i > 0 && child.Kind == kind && child.Style&yaml.FlowStyle == 0 && child.Line > n.Content[i-1].Line {
			return child.Column - n.Content[i-1].Column, true
		}
		if indent, found = firstIndent(child, kind); found {
			return indent, true
		}
	}
	return 0, false
}
