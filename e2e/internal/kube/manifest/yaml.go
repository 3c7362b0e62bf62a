package manifest

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(content string, used *usage) (documents []node, _ error) {
	decoder := yaml.NewDecoder(strings.NewReader(content))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(content, err)
		}
		// kubectl reads each document alone, so an anchor does not reach the next.
		c := converter{used: used, anchors: map[*yaml.Node]measured{}}
		root, err := c.convert(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, root.node)
	}
}

// measured is a node with what it would come to if its aliases were written out.
type measured struct {
	node
	values, bytes, height int
}

func (m *measured) include(part measured) {
	m.values, m.bytes, m.height = m.values+part.values, m.bytes+part.bytes, max(m.height, part.height+1)
}

type converter struct {
	used    *usage
	anchors map[*yaml.Node]measured
}

func (c converter) convert(from *yaml.Node, depth int) (to measured, err error) {
	switch {
	case depth > maxDepth:
		return to, &Error{Position{Line: from.Line}, errTooDeep}
	case from.Kind == yaml.AliasNode:
		return c.alias(from, depth)
	case from.Kind == yaml.MappingNode:
		to, err = c.mapping(from, depth)
	case from.Kind == yaml.SequenceNode:
		to, err = c.sequence(from, depth)
	default:
		to = measured{node: scalar(from), values: 1, bytes: len(from.Value)}
	}
	if from.Anchor != "" {
		c.anchors[from] = to
	}
	// The parser's tree is the larger one, and can be collected as ours grows.
	from.Content = nil
	return to, err
}

func (c converter) alias(from *yaml.Node, depth int) (measured, error) {
	to, defined := c.anchors[from.Alias]
	c.used.aliasValues += to.values
	c.used.aliasBytes += to.bytes
	switch {
	case !defined:
		return to, errorAt(from.Line, "this alias is inside its own anchor, or in another document than it")
	case c.used.aliasValues > maxAliasValues || c.used.aliasBytes > maxBytes:
		return to, &Error{Position{Line: from.Line}, errAliasesGrow}
	case depth+to.height > maxDepth:
		return to, &Error{Position{Line: from.Line}, errTooDeep}
	}
	return to, nil
}

func (c converter) sequence(from *yaml.Node, depth int) (measured, error) {
	to := measured{node: node{kind: sequence, line: from.Line, children: make([]node, 0, len(from.Content))}, values: 1}
	for _, content := range from.Content {
		item, err := c.convert(content, depth+1)
		if err != nil {
			return to, err
		}
		to.include(item)
		to.children = append(to.children, item.node)
	}
	return to, nil
}

func (c converter) mapping(from *yaml.Node, depth int) (measured, error) {
	to := measured{node: node{kind: mapping, line: from.Line, children: make([]node, 0, len(from.Content)/2)}, values: 1}
	var merged []node
	for i := 0; i < len(from.Content); i += 2 {
		written := from.Content[i]
		key, err := c.convert(written, depth+1)
		if err != nil {
			return to, err
		}
		if key.kind == mapping || key.kind == sequence {
			return to, errorAt(written.Line, "%w: a key must be a string", errNotYAML)
		}
		value, err := c.convert(from.Content[i+1], depth+1)
		if err != nil {
			return to, err
		}
		to.include(value)
		to.bytes += key.bytes
		switch {
		case written.Tag != "!!merge":
			value.key, value.line = key.text, written.Line
			to.children = append(to.children, value.node)
		case value.kind == sequence:
			merged = append(merged, value.children...)
		default:
			merged = append(merged, value.node)
		}
	}
	if err := refuseRepeatedKeys(to.children); err != nil || merged == nil {
		return to, err
	}
	return to, merge(&to.node, merged)
}

// merge follows YAML's << key: a mapping's own members win, and then those of the first source.
func merge(into *node, sources []node) error {
	taken := map[string]bool{}
	for _, member := range into.children {
		taken[member.key] = true
	}
	for _, source := range sources {
		if source.kind != mapping {
			return errorAt(into.line, "%w: << can merge only mappings", errNotYAML)
		}
		for _, member := range source.children {
			if !taken[member.key] {
				taken[member.key] = true
				into.children = append(into.children, member)
			}
		}
	}
	return nil
}

// scalar types a value as kubectl does. That is YAML 1.1, in which a bare yes or off is a boolean.
func scalar(from *yaml.Node) node {
	as := func(text string) node { return node{kind: literal, text: text, line: from.Line} }
	if from.Style == 0 || from.Tag == "!!bool" {
		switch from.Value {
		case "true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return as("true")
		case "false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return as("false")
		}
	}
	switch from.Tag {
	case "!!null":
		return null(from.Line)
	case "!!int", "!!float":
		if whole, err := strconv.ParseInt(from.Value, 0, 64); err == nil {
			return as(strconv.FormatInt(whole, 10))
		}
		var number float64
		if from.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			return as(string(jsontext.AppendFloat(nil, number, 64)))
		}
	}
	return node{kind: str, text: unmask(from.Value), line: from.Line}
}
