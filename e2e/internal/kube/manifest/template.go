package manifest

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrUnrendered is the cause of an [Error] in a file that is still a template.
var ErrUnrendered = errors.New("this is a template, not yet a manifest; render it first, as in: helm template CHART | plumbline check -f -")

var (
	templateAction = regexp.MustCompile(`\{\{.*\}\}`)
	// bareAction opens a line or a value, where no manifest has two braces, or is one of Jinja's or Terraform's directives.
	bareAction = regexp.MustCompile(`^\s*(- +)*([^\s#"'][^#"']*: +)?(\{\{|\{%|%\{)`)
	// chartAction is one that only a chart would have.
	chartAction = regexp.MustCompile(`^[^#]*\{\{.*(\.(Values|Release|Chart)\b|\b(include|template|define) ")`)
)

// explainTemplate explains a file that does not parse, if a template's action is the likely cause.
func explainTemplate(content string, err error) error {
	failed, located := errors.AsType[*Error](err)
	if !located || !errors.Is(err, errNotYAML) && !errors.Is(err, errNotJSON) {
		return err
	}
	number := 0
	for line := range strings.Lines(content) {
		number++
		if !strings.Contains(line, "{{") && !strings.Contains(line, "%") {
			continue
		}
		// An indented action that is far from the error may be in a block of text, such as an alert's description.
		suspect := line[0] != ' ' || max(number-failed.Line, failed.Line-number) <= 1
		if chartAction.MatchString(line) || suspect && bareAction.MatchString(line) {
			return &Error{Position{Line: number}, ErrUnrendered}
		}
	}
	return err
}

// isVerbatim is true of scripts, embedded files and what a server wrote, whose braces and dollars are their own.
func isVerbatim(key string, n *yaml.Node) bool {
	return strings.Contains(n.Value, "\n") ||
		slices.Contains([]string{"args", "command", "data", "description", "managedFields", "status", "userData"}, key)
}

// checkRendered spares custom kinds, which may hold templates for their own controllers, and what a renderer has made.
func (o Object) checkRendered() error {
	group := o.Kind.Group
	if o.Kind.Empty() || o.template != "" || strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") && !strings.Contains(group, "karpenter") && group != "monitoring.coreos.com" {
		return nil
	}
	return checkRendered("", o.root)
}

// checkRendered finds a template action that parsed as a string.
func checkRendered(key string, n *yaml.Node) error {
	// Other programs, such as Prometheus and Vault, read templates from these.
	if isVerbatim(key, n) || slices.Contains([]string{"annotations", "env", "rules"}, key) {
		return nil
	}
	if strings.Contains(n.Value, "{{") && templateAction.MatchString(n.Value) || strings.Contains(key, "{{") {
		return &Error{Position{Line: n.Line}, ErrUnrendered}
	}
	for key, child := range children(n) {
		if err := checkRendered(key, child); err != nil {
			return err
		}
	}
	return nil
}
