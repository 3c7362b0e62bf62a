package matrix

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// The fields of an [Entry].
const (
	FieldKarpenter   = "karpenter"
	FieldKubernetes  = "kubernetes"
	FieldUpgradeFrom = "upgradeFrom"
	FieldCluster     = "cluster"
	FieldSuite       = "suite"
	FieldFocus       = "focus"
	FieldProvider    = "provider"
)

// Fields lists them all. The first two may have several values.
var Fields = []string{FieldKarpenter, FieldKubernetes, FieldUpgradeFrom, FieldCluster, FieldSuite, FieldFocus, FieldProvider}

// Entry stands for a cell for each of its Karpenter releases on each of its Kubernetes releases.
type Entry struct {
	// Place is its file and line.
	Place  string
	Fields map[string]Field
}

// Field is what an entry or a flag says.
type Field struct {
	Values []string
	// Source names the flag, or the file, line and field.
	Source string
}

// ReadFile reads a matrix file. It checks its form, and leaves the values to the caller.
func ReadFile(path string) ([]Entry, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// A node keeps the text of a value, where a number would make 1.1 of 1.10.
	var document yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(content))
	if err := documents.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if !errors.Is(documents.Decode(&yaml.Node{}), io.EOF) {
		return nil, fmt.Errorf("%s goes on after its first YAML document", path)
	}
	if len(document.Content) == 0 {
		return nil, fmt.Errorf("%s is empty; it needs the field cells", path)
	}
	f := file{path: path}
	var entries []Entry
	if cells := f.mapping(document.Content[0], "the file", "cells")["cells"]; cells != nil && cells.Kind == yaml.SequenceNode {
		entries = lo.Map(cells.Content, func(node *yaml.Node, _ int) Entry { return f.entry(resolved(node)) })
	}
	if len(entries) == 0 {
		f.errs = append(f.errs, fmt.Errorf("%s: cells: must be a list of at least one entry, such as \"- karpenter: 1.15\"", path))
	}
	if err := errors.Join(f.errs...); err != nil {
		return nil, err
	}
	return entries, nil
}

// file collects every fault in one.
type file struct {
	path string
	errs []error
}

func (f *file) place(node *yaml.Node) string { return fmt.Sprintf("%s:%d", f.path, node.Line) }

func (f *file) refuse(node *yaml.Node, field, why string) {
	f.errs = append(f.errs, fmt.Errorf("%s: %s: %s", f.place(node), field, why))
}

func resolved(node *yaml.Node) *yaml.Node { return lo.CoalesceOrEmpty(node.Alias, node) }

func (f *file) mapping(node *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	choices := strings.Join(known, ", ")
	if node.Kind != yaml.MappingNode {
		f.refuse(node, what, "must be a mapping; valid fields: "+choices)
		return nil
	}
	fields := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		switch name := pair[0].Value; {
		case !slices.Contains(known, name):
			f.refuse(pair[0], fmt.Sprintf("%q", name), "unknown field; valid choices: "+choices)
		case fields[name] != nil:
			f.refuse(pair[0], name, "is given twice")
		default:
			fields[name] = resolved(pair[1])
		}
	}
	return fields
}

func (f *file) entry(node *yaml.Node) Entry {
	entry := Entry{Place: f.place(node), Fields: map[string]Field{}}
	given := f.mapping(node, "an entry of cells", Fields...)
	for _, name := range Fields {
		value := given[name]
		if value == nil {
			continue
		}
		items, several := []*yaml.Node{value}, name == FieldKarpenter || name == FieldKubernetes
		if several && value.Kind == yaml.SequenceNode && len(value.Content) > 0 {
			items = value.Content
		}
		field := Field{Source: f.place(value) + ": " + name}
		for _, item := range items {
			if item = resolved(item); item.Kind != yaml.ScalarNode || item.Tag == "!!null" || item.Value == "" {
				f.refuse(item, name, "must be one value"+lo.Ternary(several, ", or a list of at least one", ""))
			}
			field.Values = append(field.Values, item.Value)
		}
		entry.Fields[name] = field
	}
	return entry
}
