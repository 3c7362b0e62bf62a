package manifest

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// RuleFile is the kind given to a file of Prometheus rules, which names none itself.
var RuleFile = schema.GroupVersionKind{Group: "prometheus.io", Version: "v1", Kind: "RuleFile"}

// Object is one Kubernetes object, with aliases expanded and placeholders filled.
type Object struct {
	Position
	Kind schema.GroupVersionKind
	root node
}

// Name is metadata.name, or else metadata.generateName.
func (o Object) Name() string {
	if name := o.root.stringAt("metadata.name"); name != "" {
		return name
	}
	return o.root.stringAt("metadata.generateName")
}

// Namespace is empty if the manifest gives none.
func (o Object) Namespace() string { return o.root.stringAt("metadata.namespace") }

// String is like "Deployment shop/web".
func (o Object) String() string {
	return strings.TrimSpace(o.Kind.Kind + " " + strings.TrimPrefix(o.Namespace()+"/"+o.Name(), "/"))
}

// JSON returns the object as kubectl would send it.
func (o Object) JSON() []byte { return o.root.appendJSON(nil) }

// Without returns the object less one field. An item of a list becomes null.
func (o Object) Without(path string) Object {
	o.root = o.root.without(path)
	return o
}

// Narrow returns the path of the member of a mapping that has this key or value. If there is none, it returns the path as it is.
func (o Object) Narrow(path, keyOrValue string) string {
	if found := o.root.at(path); found != nil && found.kind == mapping && keyOrValue != "" {
		for _, member := range found.children {
			if member.key == keyOrValue || member.text == keyOrValue {
				return path + "[" + member.key + "]"
			}
		}
	}
	return path
}

// Keys returns those of the mapping at a path, as they are written. It is false if something else is there.
func (o Object) Keys(path string) (keys []string, _ bool) {
	found := o.root.at(path)
	if found == nil || found.kind != mapping {
		return nil, found == nil || found.isNull()
	}
	for _, member := range found.children {
		keys = append(keys, member.key)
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
	// StandIn says that a stand-in is in the field or below it, so the real value is not known.
	StandIn bool
}

// Field looks up a path such as spec.taints[0].key.
func (o Object) Field(path string) Field {
	found, rest := o.root.nearest(path)
	field := Field{Position: Position{o.File, found.line}, StandIn: found.standIn && (rest == "" || len(found.children) == 0)}
	if rest == "" && !found.isNull() {
		field.Given, field.Text, field.Len = true, found.text, len(found.children)
	}
	return field
}
