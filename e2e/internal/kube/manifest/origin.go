package manifest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
)

// Embedded parses a string that holds documents, such as a patch or a chart's values. Their lines are those of the outer file.
func (o Object) Embedded() ([]Object, error) {
	var r Reader
	if err := r.used.countEntries(o.root.Value); err != nil {
		return nil, err
	}
	content, err := r.substitute(o.root.Value)
	if err != nil {
		return nil, err
	}
	where := o.positionOf(o.root)
	documents, err := r.Documents(File{where.File, content})
	for i := range documents {
		documents[i].Cluster = o.Cluster
		documents[i].reline(func(line int) int {
			if o.root.Style != yaml.LiteralStyle {
				return where.Line
			}
			return where.Line + line
		})
	}
	return documents, err
}

// FromTemplate says that Helm made the object, and which line of the template each of its lines came from.
func (o Object) FromTemplate(template string, lineOf func(int) int) Object {
	o.template, o.Partial = template, true
	o.reline(lineOf)
	return o
}

// insertion is an action that puts in whole lines, with their indentation if it gives one.
var insertion = regexp.MustCompile(`(?m)\{\{.*\b(?:toYaml|include|template|tpl|range)\b(?:.*indent (\d+))?`)

// MayLack reports whether a partial object could get a missing field from elsewhere. A chart can give one of Karpenter's only what its template has a place for.
func (o Object) MayLack(path string) bool {
	if o.template == "" || !strings.Contains(o.Kind.Group, "karpenter") {
		return o.Partial
	}
	indentation := 2 * (strings.Count(path, ".") + strings.Count(path, "["))
	return strings.Contains(o.template, path[strings.LastIndex(path, ".")+1:]+":") || slices.ContainsFunc(insertion.FindAllStringSubmatch(o.template, -1), func(action []string) bool {
		columns, _ := strconv.Atoi(action[1]) // without one, it may be anywhere
		return columns <= indentation
	})
}

func (o *Object) reline(lineOf func(int) int) {
	var visit func(*yaml.Node)
	visit = func(n *yaml.Node) {
		n.Line = lineOf(n.Line)
		for _, child := range children(n) {
			visit(child)
		}
	}
	visit(o.root)
	o.Line = o.root.Line
}

// Copy returns an object whose placeholders can be filled apart from this one's.
func (o Object) Copy() Object {
	var copied func(*yaml.Node) *yaml.Node
	copied = func(n *yaml.Node) *yaml.Node {
		again := *n
		again.Content = lo.Map(n.Content, func(child *yaml.Node, _ int) *yaml.Node { return copied(child) })
		return &again
	}
	o.root = copied(o.root)
	return o
}

// Under nests a value at a JSON pointer, which makes one operation of a JSON patch look like a merge patch.
func (o Object) Under(pointer string) Object {
	for _, token := range slices.Backward(strings.Split(pointer, "/")[1:]) {
		outer := &yaml.Node{Kind: yaml.SequenceNode, Line: o.root.Line, Content: []*yaml.Node{o.root}}
		if _, err := strconv.Atoi(token); err != nil && token != "-" {
			key := &yaml.Node{Kind: yaml.ScalarNode, Tag: strTag, Value: strings.NewReplacer("~1", "/", "~0", "~").Replace(token)}
			outer.Kind, outer.Content = yaml.MappingNode, []*yaml.Node{key, o.root}
		}
		o.root = outer
	}
	return o
}

// origin is a node of a file that a rendered node may have come from.
type origin struct {
	*yaml.Node
	file string
}

// Traced gives each field of a rendered object the position at which its base, or else a patch, has that value.
func (o Object) Traced(base Object, patches []Object) Object {
	origins := []origin{{base.root, base.File}}
	for _, patch := range patches {
		origins = append(origins, origin{patch.root, patch.File})
	}
	o.Position, o.patched = base.Position, map[*yaml.Node]string{}
	o.trace(o.root, origins, origins[0])
	return o
}

func (o Object) trace(n *yaml.Node, origins []origin, from origin) {
	if i := slices.IndexFunc(origins, func(other origin) bool { return other.Kind == n.Kind && other.Value == n.Value }); len(origins) > 0 {
		from = origins[max(i, 0)]
		n.Style = from.Style
	}
	if n.Line = from.Line; from.file != o.File {
		o.patched[n] = from.file
	}
	index := 0
	for key, child := range children(n) {
		var inner []origin
		for _, outer := range origins {
			if found := counterpart(outer.Node, key, index, child); found != nil && outer.Kind == n.Kind {
				inner = append(inner, origin{found, outer.file})
			}
		}
		// An item that a patch added may look a little like one of the base's.
		if n.Kind == yaml.SequenceNode {
			slices.SortStableFunc(inner, func(a, b origin) int { return likeness(b.Node, child) - likeness(a.Node, child) })
		}
		o.trace(child, inner, from)
		index++
	}
}

// counterpart finds a mapping's member by its key, and in a list the item that is most alike, since a patch may reorder them.
func counterpart(in *yaml.Node, key string, index int, of *yaml.Node) (best *yaml.Node) {
	const longestSearched = 200
	if in.Kind == yaml.SequenceNode && len(in.Content) > longestSearched {
		return in.Content[min(index, len(in.Content)-1)]
	}
	most := 0
	for name, child := range children(in) {
		if in.Kind == yaml.MappingNode && name == key {
			return child
		} else if in.Kind == yaml.MappingNode {
			continue
		}
		if alike := likeness(child, of); alike > most {
			best, most = child, alike
		}
	}
	return best
}

// likeness counts the values that two nodes have in the same place.
func likeness(a, b *yaml.Node) (same int) {
	switch {
	case a.Kind != b.Kind:
	case a.Kind == yaml.ScalarNode && a.Value == b.Value:
		return 1
	case a.Kind == yaml.SequenceNode:
		for i := range min(len(a.Content), len(b.Content)) {
			same += likeness(a.Content[i], b.Content[i])
		}
	default:
		for key, child := range children(a) {
			if other := counterpart(b, key, 0, child); other != nil {
				same += likeness(child, other)
			}
		}
	}
	return same
}
