package manifest

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Documents returns those that are not empty, whatever they are.
func (r *Reader) Documents(f File) (documents []Object, _ error) {
	roots, err := r.parseDocuments(f)
	if err != nil {
		return nil, fileError(f.Name, explainTemplate(f.Content, explainSpaces(f.Content, err)))
	}
	for _, root := range slices.DeleteFunc(roots, isNull) {
		documents = append(documents, Object{Position: Position{f.Name, root.Line}, root: root})
	}
	return documents, nil
}

// Parse returns a file's documents with their kinds, and the items of a list in its place.
func (r *Reader) Parse(f File) (objects []Object, _ error) {
	documents, err := r.Documents(f)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if objects, err = appendObjects(objects, f.Name, []*yaml.Node{document.root}, schema.GroupVersionKind{}); err != nil {
			return nil, fileError(f.Name, err)
		}
	}
	return objects, nil
}

// Sort separates the objects that are wanted from those that are left out. It refuses one that is still a template.
func (r *Reader) Sort(objects []Object) (wanted []Object, leftOut []Omission, _ error) {
	for _, object := range objects {
		omission := Omission{Position: object.Position, Object: object.String()}
		switch {
		case strings.EqualFold(object.Kind.Kind, "Secret"):
			omission.Reason = "Secrets are never examined"
		case object.Kind == kubeconfig:
			omission.Object, omission.Reason = "", "a kubeconfig is never examined"
		case r.Wanted(object):
			if err := cmp.Or(object.checkRendered(), checkReplicas(object)); err != nil {
				return nil, nil, fileError(object.File, err)
			}
			wanted = append(wanted, object)
			continue
		case object.Kind.Empty():
			omission.Object, omission.Reason = "", "not a Kubernetes object"
		default:
			omission.Reason = Unwanted
		}
		leftOut = append(leftOut, omission)
	}
	return wanted, leftOut, nil
}

// Add keeps the objects of a file that this reader has loaded.
func (r *Reader) Add(f File) error {
	objects, err := r.Parse(f)
	if err != nil {
		return err
	}
	wanted, leftOut, err := r.Sort(objects)
	r.Objects, r.LeftOut = append(r.Objects, wanted...), append(r.LeftOut, leftOut...)
	return err
}

// Adopt keeps objects that another reader has loaded, and counts them towards this one's limits.
func (r *Reader) Adopt(objects []Object) error {
	for _, object := range objects {
		if err := r.used.countNodes(object.root); err != nil {
			return &Error{object.Position, err}
		}
	}
	r.Objects = append(r.Objects, objects...)
	return nil
}

var kubeconfig = schema.GroupVersionKind{Version: "v1", Kind: "Config"}

// parseDocuments needs both parsers: YAML's refuses some of JSON's escapes, and objects that simply follow each other.
func (r *Reader) parseDocuments(f File) ([]*yaml.Node, error) {
	if start := strings.TrimSpace(f.Content); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return parseYAML(f.Content, &r.used)
	}
	documents, jsonErr := parseJSON(f.Content)
	if !errors.Is(jsonErr, errNotJSON) {
		return documents, jsonErr
	}
	documents, err := parseYAML(f.Content, &r.used)
	if errors.Is(err, errNotYAML) && strings.EqualFold(filepath.Ext(f.Name), ".json") {
		return nil, jsonErr
	}
	return documents, err
}

// appendObjects takes documents, or the items of a list. The API server's own lists imply the kind of their items.
func appendObjects(objects []Object, file string, roots []*yaml.Node, implied schema.GroupVersionKind) (_ []Object, err error) {
	for _, root := range roots {
		kind, kindErr := kindOf(root, implied)
		itemKind, isList := strings.CutSuffix(kind.Kind, "List")
		switch items := lookup(root, "items"); {
		case isNull(root):
		case root.Kind == yaml.SequenceNode && len(root.Content) > 0 && lookup(root.Content[0], "kind") != nil:
			objects, err = appendObjects(objects, file, root.Content, schema.GroupVersionKind{})
		case kindErr != nil:
			err = kindErr
		case !isList || items == nil:
			objects = append(objects, Object{Position: Position{file, root.Line}, Kind: kind, root: root})
		case items.Kind != yaml.SequenceNode && !isNull(items):
			err = errorAt(items.Line, "the items of a list must be a list")
		default:
			objects, err = appendObjects(objects, file, items.Content, kind.GroupVersion().WithKind(itemKind))
		}
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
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
