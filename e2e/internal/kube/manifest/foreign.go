package manifest

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// foreignPlaceholder is one for a shell, Terraform, sed or the reader of a tutorial.
var foreignPlaceholder = regexp.MustCompile(`\$\{.*\}|\$\(.+\)|\$[A-Za-z_]\w*|\{\{.*\}\}|%\{.*\}|<[A-Za-z][\w ./-]*>|__[A-Z][A-Z0-9_]*__|\b(CHANGE|REPLACE)_?(ME|WITH)\w*|\w*PLACEHOLDER\w*|\bYOUR_\w+`)

func (o *Object) mark(n *yaml.Node, unfilled bool) {
	if o.generated == nil {
		o.generated = map[*yaml.Node]bool{}
	}
	o.generated[n] = o.generated[n] || unfilled
}

// markForeignPlaceholders lists only those in Karpenter's objects, since a pod's $(NAME) is usually meant as it stands.
func (r *Reader) markForeignPlaceholders(o *Object) {
	var visit func(key string, n *yaml.Node)
	visit = func(key string, n *yaml.Node) {
		if isVerbatim(key, n) {
			return
		}
		if mayHavePlaceholder(key) || mayHavePlaceholder(n.Value) {
			if written := foreignPlaceholder.FindString(key + "\n" + n.Value); written != "" {
				o.mark(n, true)
				if strings.Contains(o.Kind.Group, "karpenter") && !slices.ContainsFunc(r.Placeholders, func(p Placeholder) bool { return p.Name == written }) {
					r.Placeholders = append(r.Placeholders, Placeholder{Position: o.positionOf(n), Name: written})
				}
			}
		}
		// This is what a chart makes of an empty value, alone or as part of a name.
		if o.template != "" && n.Kind == yaml.ScalarNode && (isNull(n) || strings.Trim(n.Value, "-@/:") != n.Value && n.Tag == strTag || n.Value == "") {
			o.mark(n, true)
		}
		for key, child := range children(n) {
			visit(key, child)
		}
	}
	if !o.Kind.Empty() {
		visit("", o.root)
	}
}

func mayHavePlaceholder(s string) bool {
	return strings.ContainsAny(s, "$<{_") || strings.Contains(s, "ACE") || strings.Contains(s, "EME")
}
