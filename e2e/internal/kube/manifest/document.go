package manifest

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// parse adds a file's objects.
func (r *reader) parse(f file) error {
	documents, err := r.parseDocuments(f)
	if err != nil {
		return fileError(f.name, explainTemplate(f.content, err))
	}
	for _, document := range documents {
		if err := r.add(f.name, document, schema.GroupVersionKind{}); err != nil {
			return fileError(f.name, err)
		}
	}
	return nil
}

// parseDocuments needs both parsers: YAML's refuses some of JSON's escapes, and objects that simply follow each other.
func (r *reader) parseDocuments(f file) ([]*yaml.Node, error) {
	if start := strings.TrimSpace(f.content); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return parseYAML(f.content, &r.used)
	}
	documents, jsonErr := parseJSON(f.content)
	if !errors.Is(jsonErr, errNotJSON) {
		return documents, jsonErr
	}
	documents, err := parseYAML(f.content, &r.used)
	if errors.Is(err, errNotYAML) && strings.EqualFold(filepath.Ext(f.name), ".json") {
		return nil, jsonErr
	}
	return documents, err
}

// add takes a document, or an item of a list. The API server's own lists imply the kind of their items.
func (r *reader) add(file string, root *yaml.Node, implied schema.GroupVersionKind) error {
	object := Object{Position: Position{file, root.Line}, root: root}
	if isNull(root) {
		return nil
	}
	if root.Kind == yaml.SequenceNode && len(root.Content) > 0 && lookup(root.Content[0], "kind") != nil {
		return r.addAll(file, root.Content, schema.GroupVersionKind{})
	}
	var err error
	if object.Kind, err = kindOf(root, implied); err != nil {
		return err
	}
	itemKind, isList := strings.CutSuffix(object.Kind.Kind, "List")
	items := lookup(root, "items")
	switch {
	case object.Kind.Empty():
		r.LeftOut = append(r.LeftOut, Omission{Position: object.Position, Reason: "not a Kubernetes object"})
	case isList && items != nil && items.Kind != yaml.SequenceNode && !isNull(items):
		return errorAt(items.Line, "the items of a list must be a list")
	case isList && items != nil:
		return r.addAll(file, items.Content, object.Kind.GroupVersion().WithKind(itemKind))
	case strings.EqualFold(object.Kind.Kind, "Secret"):
		r.LeftOut = append(r.LeftOut, Omission{object.Position, object.String(), "Secrets are never examined"})
	case !r.Wanted(object.Kind):
		r.LeftOut = append(r.LeftOut, Omission{object.Position, object.String(), Unwanted})
	default:
		r.Objects = append(r.Objects, object)
		return cmp.Or(checkRendered("", root), checkReplicas(object))
	}
	return nil
}

func (r *reader) addAll(file string, items []*yaml.Node, implied schema.GroupVersionKind) error {
	for _, item := range items {
		if err := r.add(file, item, implied); err != nil {
			return err
		}
	}
	return nil
}

// kindOf is empty for a document that is something else, such as a chart's values.
func kindOf(root *yaml.Node, implied schema.GroupVersionKind) (none schema.GroupVersionKind, _ error) {
	apiVersion, kind := stringAt(root, "apiVersion"), stringAt(root, "kind")
	if implied.Kind != "" {
		apiVersion, kind = cmp.Or(apiVersion, implied.GroupVersion().String()), cmp.Or(kind, implied.Kind)
	}
	hasMetadata, hasSpec := lookup(root, "metadata") != nil, lookup(root, "spec") != nil
	version, err := schema.ParseGroupVersion(apiVersion)
	switch {
	case templateAction.MatchString(apiVersion + kind):
		return none, &Error{Position{Line: root.Line}, ErrUnrendered}
	case placeholderPattern.MatchString(apiVersion + kind):
		return none, errorAt(root.Line, "a placeholder in an apiVersion or a kind needs a value; give it with --set NAME=VALUE")
	case apiVersion != "" && kind != "" && (err != nil || version.Version == ""):
		return none, errorAt(root.Line, "this object's apiVersion is not of the form GROUP/VERSION")
	case apiVersion != "" && kind != "":
		return version.WithKind(kind), nil
	case apiVersion != "" && (hasMetadata || hasSpec || lookup(root, "items") != nil):
		return none, errorAt(root.Line, "this object has no kind")
	case kind != "" && (hasMetadata || hasSpec), hasMetadata && hasSpec:
		return none, errorAt(root.Line, "this object has no apiVersion")
	case lookup(root, "groups[0].rules") != nil:
		return RuleFile, nil
	}
	return none, nil
}
