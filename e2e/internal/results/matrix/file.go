package matrix

import (
	"errors"
	"fmt"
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
	FieldClock       = "clock"
)

// Fields lists them all. The first two may have several values.
var Fields = []string{FieldKarpenter, FieldKubernetes, FieldUpgradeFrom, FieldCluster, FieldSuite, FieldFocus, FieldProvider, FieldClock}

// Entry expands to one cell for each pair of its Karpenter and Kubernetes releases.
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
	root, err := text.ReadYAML(path)
	if err != nil {
		return nil, err
	}
	if root == nil {
		return nil, fmt.Errorf("%s is empty; it needs the field cells", path)
	}
	f := file{path: path}
	var entries []Entry
	if cells := f.mapping(root, "the file", "cells")["cells"]; cells != nil && cells.Kind == yaml.SequenceNode {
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

// file collects all of a file's errors, so that one run reports them.
type file struct {
	path string
	errs []error
}

func (f *file) place(node *yaml.Node) string { return fmt.Sprintf("%s:%d", f.path, node.Line) }

func (f *file) reject(node *yaml.Node, field, why string) {
	f.errs = append(f.errs, fmt.Errorf("%s: %s: %s", f.place(node), field, why))
}

func resolved(node *yaml.Node) *yaml.Node { return lo.CoalesceOrEmpty(node.Alias, node) }

func (f *file) mapping(node *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	choices := strings.Join(known, ", ")
	if node.Kind != yaml.MappingNode {
		f.reject(node, what, "must be a mapping; valid fields: "+choices)
		return nil
	}
	fields := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		switch name := pair[0].Value; {
		case !slices.Contains(known, name):
			f.reject(pair[0], fmt.Sprintf("%q", name), "unknown field; valid choices: "+choices)
		case fields[name] != nil:
			f.reject(pair[0], name, "is given twice")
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
			item = resolved(item)
			if item.Kind != yaml.ScalarNode || item.Tag == "!!null" || item.Value == "" {
				f.reject(item, name, "must be one value"+lo.Ternary(several, ", or a list of at least one", ""))
			}
			field.Values = append(field.Values, item.Value)
		}
		entry.Fields[name] = field
	}
	return entry
}
