package manifest

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// RuleFile is the kind given to a file of Prometheus rules, which names none itself.
var RuleFile = schema.GroupVersionKind{Group: "prometheus.io", Version: "v1", Kind: "RuleFile"}

// Object is one Kubernetes object, with aliases expanded and placeholders filled.
type Object struct {
	Position
	Kind schema.GroupVersionKind
	// Cluster is the folder of the overlay, chart or environment that it belongs to, if the input has several.
	Cluster string
	// Partial says that it may be a patch or a pod template, or lack a chart's values, and so need not be whole.
	Partial bool

	root *yaml.Node
	// template is the text from which Helm made it, if it did.
	template string
	// generated has the nodes whose key or value is not the real one. It is true for those that could not be given a valid value.
	generated map[*yaml.Node]bool
	// patched has the file of each node that is not from File.
	patched map[*yaml.Node]string
}

// Name is metadata.name, or else metadata.generateName.
func (o Object) Name() string {
	return cmp.Or(stringAt(o.root, "metadata.name"), stringAt(o.root, "metadata.generateName"))
}

// Namespace is empty if the manifest gives none.
func (o Object) Namespace() string { return stringAt(o.root, "metadata.namespace") }

// String is like "Deployment shop/web".
func (o Object) String() string {
	return strings.TrimSpace(o.Kind.Kind + " " + strings.TrimPrefix(o.Namespace()+"/"+o.Name(), "/"))
}

// JSON returns the object as kubectl would send it.
func (o Object) JSON() []byte { return appendJSON(nil, o.root) }

// Without returns a copy without one field. An item of a list becomes null.
func (o Object) Without(path string) Object {
	o.root = without(o.root, path)
	return o
}

// Narrow extends the path of a mapping by its field that has this key or value, if there is one.
func (o Object) Narrow(path, keyOrValue string) string {
	if found := lookup(o.root, path); found != nil && found.Kind == yaml.MappingNode && keyOrValue != "" {
		for key, value := range children(found) {
			if key == keyOrValue || value.Value == keyOrValue {
				return path + "[" + key + "]"
			}
		}
	}
	return path
}

// Keys returns the keys of the mapping at a path, in order. It returns false if something else is there.
func (o Object) Keys(path string) (keys []string, _ bool) {
	found := lookup(o.root, path)
	if found == nil || found.Kind != yaml.MappingNode {
		return nil, found == nil || isNull(found)
	}
	for key := range children(found) {
		keys = append(keys, key)
	}
	return keys, true
}

// Field is what an object has at some path.
type Field struct {
	// Position is, for a field that is missing, that of the nearest one above it.
	Position
	// Given says that the field is there, and not null.
	Given bool
	// Text is the value of a string, number or boolean.
	Text string
	// Len is the number of items in a list, or of members in a mapping.
	Len int
	// HasPlaceholder says that an unset placeholder is in the field or below it, so the real value is not known.
	HasPlaceholder bool
}

// Field looks up a path such as spec.taints[0].key.
func (o Object) Field(path string) Field {
	found, rest := nearest(o.root, path)
	field := Field{Position: o.positionOf(found), HasPlaceholder: (rest == "" || len(found.Content) == 0) && o.hasPlaceholder(found)}
	if rest == "" && !isNull(found) {
		field.Given, field.Text, field.Len = true, found.Value, len(found.Content)
		if found.Kind == yaml.MappingNode {
			field.Len /= 2
		}
	}
	return field
}

func (o Object) positionOf(n *yaml.Node) Position {
	return Position{cmp.Or(o.patched[n], o.File), n.Line}
}

func (o Object) hasPlaceholder(n *yaml.Node) bool {
	_, generated := o.generated[n]
	return len(o.generated) > 0 && (generated || slices.ContainsFunc(n.Content, o.hasPlaceholder))
}

// IsUnfilled reports whether a field, or one below it, stands for a value that another tool will put in.
func (o Object) IsUnfilled(path string) bool {
	var unfilled func(*yaml.Node) bool
	unfilled = func(n *yaml.Node) bool { return o.generated[n] || slices.ContainsFunc(n.Content, unfilled) }
	found, rest := nearest(o.root, path)
	return len(o.generated) > 0 && (rest == "" || len(found.Content) == 0) && unfilled(found)
}

// At returns a part of the object, whose paths begin there. It is null if the object has no such part.
func (o Object) At(path string) Object {
	found, rest := nearest(o.root, path)
	o.root = found
	if rest != "" {
		o.root = literal("null", found.Line)
	}
	return o
}

// Parts yields a mapping's members by key, or a list's items with empty keys.
func (o Object) Parts() iter.Seq2[string, Object] {
	return func(yield func(string, Object) bool) {
		for key, child := range children(o.root) {
			o.root = child
			if !yield(key, o) {
				return
			}
		}
	}
}

// Text is the value of a string, number or boolean, and empty for anything else.
func (o Object) Text(path string) string {
	if found := lookup(o.root, path); found != nil && !isNull(found) {
		return found.Value
	}
	return ""
}

// Has reports whether a field is there, and not null.
func (o Object) Has(path string) bool {
	found := lookup(o.root, path)
	return found != nil && !isNull(found)
}
