package manifest

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

func parseYAML(content string, used *usage) (documents []*yaml.Node, _ error) {
	decoder := yaml.NewDecoder(strings.NewReader(content))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, syntaxError(content, err)
		}
		root, err := normalizer{used: used, firstLine: document.Line}.normalize(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, root)
	}
}

// normalizer copies a document into the form that JSON has: no aliases or merges, unique string keys, and scalars
// that are strings or literals. A mapping's value gets the line of its key, which is where a reader looks for the field.
type normalizer struct {
	used *usage
	// firstLine is where the document begins. kubectl reads each document alone, so an anchor does not reach the next.
	firstLine int
	// aliases are those being expanded, the outermost first.
	aliases []*yaml.Node
}

func (z normalizer) normalize(n *yaml.Node, depth int) (*yaml.Node, error) {
	line := n.Line
	if len(z.aliases) > 0 {
		line = z.aliases[0].Line
		z.used.aliasBytes += len(n.Value)
	}
	switch {
	case depth > maxDepth:
		return nil, errorAt(line, "%w", errTooDeep)
	case z.used.aliasValues > maxAliasValues || z.used.aliasBytes > maxBytes:
		return nil, errorAt(line, "%w", errAliasesTooLarge)
	case n.Kind == yaml.AliasNode && (slices.Contains(z.aliases, n) || n.Alias.Line < z.firstLine):
		return nil, errorAt(n.Line, "this alias is inside its own anchor, or in another document than it")
	case n.Kind == yaml.AliasNode:
		z.aliases = append(z.aliases, n)
		return z.value(n.Alias, depth)
	case n.Kind == yaml.MappingNode:
		return z.mapping(n, depth)
	case n.Kind == yaml.ScalarNode:
		return scalar(n), nil
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line, Content: make([]*yaml.Node, 0, len(n.Content))}
	for _, child := range n.Content {
		item, err := z.value(child, depth+1)
		if err != nil {
			return nil, err
		}
		list.Content = append(list.Content, item)
	}
	return list, nil
}

// value is normalize for a node that counts towards the limit on aliases, as a key does not.
func (z normalizer) value(n *yaml.Node, depth int) (*yaml.Node, error) {
	if len(z.aliases) > 0 && n.Kind != yaml.AliasNode {
		z.used.aliasValues++
	}
	return z.normalize(n, depth)
}

func (z normalizer) mapping(n *yaml.Node, depth int) (*yaml.Node, error) {
	mapping := &yaml.Node{Kind: yaml.MappingNode, Line: n.Line, Content: make([]*yaml.Node, 0, len(n.Content))}
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, err := z.normalize(pair[0], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Kind != yaml.ScalarNode {
			return nil, errorAt(pair[0].Line, "%w: a key must be a string", errNotYAML)
		}
		if pair[0].Style == 0 && key.Value != "" && key.Value[0] >= utf8.RuneSelf {
			if at := oddSpace.FindStringSubmatch(key.Value); at != nil {
				return nil, errOddSpace(pair[0].Line, at[1])
			}
		}
		value, err := z.value(pair[1], depth+1)
		switch {
		case err != nil:
			return nil, err
		case pair[0].Tag != "!!merge":
			key.Tag, value.Line = strTag, pair[0].Line
			mapping.Content = append(mapping.Content, key, value)
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	if err := checkUniqueKeys(mapping); err != nil || merged == nil {
		return mapping, err
	}
	return mapping, merge(mapping, merged)
}

// merge implements YAML's << key: a mapping's own fields win, and then those of the first source.
func merge(into *yaml.Node, sources []*yaml.Node) error {
	taken := map[string]bool{}
	for key := range children(into) {
		taken[key] = true
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return errorAt(into.Line, "%w: << can merge only mappings", errNotYAML)
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if !taken[pair[0].Value] {
				taken[pair[0].Value] = true
				into.Content = append(into.Content, pair...)
			}
		}
	}
	return nil
}

// scalar types a value as kubectl does. That is YAML 1.1, in which a bare yes or off is a boolean.
func scalar(n *yaml.Node) *yaml.Node {
	if n.Style == 0 || n.Tag == "!!bool" {
		switch n.Value {
		case "true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return literal("true", n.Line)
		case "false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return literal("false", n.Line)
		}
	}
	switch n.Tag {
	case "!!null":
		return literal("null", n.Line)
	case "!!int", "!!float":
		if whole, err := strconv.ParseInt(n.Value, 0, 64); err == nil {
			return literal(strconv.FormatInt(whole, 10), n.Line)
		}
		var number float64
		if n.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			return literal(string(jsontext.AppendFloat(nil, number, 64)), n.Line)
		}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: strTag, Value: unmask(n.Value), Line: n.Line, Style: n.Style & yaml.LiteralStyle}
}
