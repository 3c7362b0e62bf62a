package manifest

import (
	"encoding/json/jsontext"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The functions in this file take nodes that [normalizer] has made.

const strTag = "!!str"

// literal is a number, true, false or null, as JSON writes it.
func literal(value string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Line: line}
}

func isNull(n *yaml.Node) bool { return n.Tag != strTag && n.Value == "null" }

// children yields a mapping's keys and values, or a list's items with empty keys.
func children(n *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; i < len(n.Content); i++ {
			key := ""
			if n.Kind == yaml.MappingNode {
				key = n.Content[i].Value
				i++
			}
			if !yield(key, n.Content[i]) {
				return
			}
		}
	}
}

// step returns the index in n.Content of the value that a path begins with, or -1.
// Validators write a.b, a[b] and a.[b], and a key may itself contain dots.
func step(n *yaml.Node, path string) (index int, rest string) {
	path = strings.TrimPrefix(strings.TrimPrefix(path, "."), "[")
	index, length := -1, 0
	if n.Kind == yaml.SequenceNode {
		length = len(path) - len(strings.TrimLeft(path, "0123456789"))
		if i, err := strconv.Atoi(path[:length]); err == nil && i < len(n.Content) {
			index = i
		}
	} else {
		for i := 0; i < len(n.Content); i += 2 {
			key := n.Content[i].Value
			if after, ok := strings.CutPrefix(path, key); ok && len(key) >= length && (after == "" || strings.ContainsAny(after[:1], ".[]")) {
				index, length = i+1, len(key)
			}
		}
	}
	return index, strings.TrimPrefix(path[length:], "]")
}

// nearest returns the deepest node on a path, and what is left of the path.
func nearest(n *yaml.Node, path string) (_ *yaml.Node, rest string) {
	for path != "" {
		i, rest := step(n, path)
		if i < 0 {
			break
		}
		n, path = n.Content[i], rest
	}
	return n, path
}

func lookup(n *yaml.Node, path string) *yaml.Node {
	if found, rest := nearest(n, path); rest == "" {
		return found
	}
	return nil
}

// stringAt is empty for a value that is missing or not a string.
func stringAt(n *yaml.Node, path string) string {
	if found := lookup(n, path); found != nil && found.Tag == strTag {
		return found.Value
	}
	return ""
}

// without returns a copy that lacks a field. A list's item becomes null, so that the others keep their indexes.
func without(n *yaml.Node, path string) *yaml.Node {
	i, rest := step(n, path)
	if i < 0 {
		return n
	}
	copied := *n
	copied.Content = slices.Clone(n.Content)
	switch {
	case rest != "":
		copied.Content[i] = without(n.Content[i], rest)
	case n.Kind == yaml.SequenceNode:
		copied.Content[i] = literal("null", n.Content[i].Line)
	default:
		copied.Content = slices.Delete(copied.Content, i-1, i+1)
	}
	return &copied
}

func appendJSON(out []byte, n *yaml.Node) []byte {
	if n.Tag == strTag {
		out, _ = jsontext.AppendQuote(out, n.Value) // its only error is invalid UTF-8, which it replaces
		return out
	}
	if n.Kind == yaml.ScalarNode {
		return append(out, n.Value...)
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out = append(out, separators[i%2])
		}
		out = appendJSON(out, child)
	}
	return append(out, brackets[1])
}

// checkUniqueKeys fails rather than guess which of two values was meant.
func checkUniqueKeys(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	lines := map[string]int{}
	for key, value := range children(n) {
		if first, repeated := lines[key]; repeated {
			return errorAt(value.Line, "this key repeats the one on line %d; remove one, or put --- between two objects", first)
		}
		lines[key] = value.Line
	}
	return nil
}
