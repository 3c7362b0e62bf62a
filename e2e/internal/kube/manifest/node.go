package manifest

import (
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"
)

type nodeKind uint8

const (
	// literal is a number, true, false or null, as JSON writes it.
	literal nodeKind = iota
	str
	mapping
	sequence
)

// node is one value. Aliases share their children, so an edit copies the path to it.
type node struct {
	// key is the name of a mapping's member, and line then that of the key.
	key      string
	line     int
	text     string
	children []node
	kind     nodeKind
	// standIn says that a stand-in is in this value, in its key, or below it.
	standIn bool
}

func null(line int) node { return node{kind: literal, text: "null", line: line} }

func (n *node) isNull() bool { return n.kind == literal && n.text == "null" }

// step finds the child that a path begins with. Validators write a.b, a[b] and a.[b], and a key may itself hold dots.
func (n *node) step(path string) (index int, rest string) {
	path = strings.TrimPrefix(strings.TrimPrefix(path, "."), "[")
	index, length := -1, 0
	if n.kind == sequence {
		length = len(path) - len(strings.TrimLeft(path, "0123456789"))
		if i, err := strconv.Atoi(path[:length]); err == nil && i < len(n.children) {
			index = i
		}
	} else {
		for i := range n.children {
			key := n.children[i].key
			if after, ok := strings.CutPrefix(path, key); ok && len(key) >= length && (after == "" || strings.ContainsAny(after[:1], ".[]")) {
				index, length = i, len(key)
			}
		}
	}
	return index, strings.TrimPrefix(path[length:], "]")
}

// nearest returns the deepest node on a path, and what is left of the path.
func (n *node) nearest(path string) (_ *node, rest string) {
	for path != "" {
		i, rest := n.step(path)
		if i < 0 {
			break
		}
		n, path = &n.children[i], rest
	}
	return n, path
}

func (n *node) at(path string) *node {
	if found, rest := n.nearest(path); rest == "" {
		return found
	}
	return nil
}

// stringAt is empty for what is missing or no string.
func (n *node) stringAt(path string) string {
	if found := n.at(path); found != nil && found.kind == str {
		return found.text
	}
	return ""
}

// without drops a member, or nulls an item so that the others keep their numbers.
func (n node) without(path string) node {
	i, rest := n.step(path)
	if i < 0 {
		return n
	}
	n.children = slices.Clone(n.children)
	switch {
	case rest != "":
		n.children[i] = n.children[i].without(rest)
	case n.kind == sequence:
		n.children[i] = null(n.children[i].line)
	default:
		n.children = slices.Delete(n.children, i, i+1)
	}
	return n
}

func (n *node) appendJSON(out []byte) []byte {
	switch n.kind {
	case literal:
		return append(out, n.text...)
	case str:
		out, _ = jsontext.AppendQuote(out, n.text) // it mends invalid UTF-8, which is its only error
		return out
	case mapping, sequence:
	}
	brackets := "[]"
	if n.kind == mapping {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == mapping {
			out, _ = jsontext.AppendQuote(out, n.children[i].key)
			out = append(out, ':')
		}
		out = n.children[i].appendJSON(out)
	}
	return append(out, brackets[1])
}

// refuseRepeatedKeys does not guess which of two values was meant.
func refuseRepeatedKeys(members []node) error {
	lines := make(map[string]int, min(len(members), 8))
	for _, member := range members {
		if first, repeated := lines[member.key]; repeated {
			return errorAt(member.line, "this key repeats the one on line %d; remove one, or put --- between two objects", first)
		}
		lines[member.key] = member.line
	}
	return nil
}
