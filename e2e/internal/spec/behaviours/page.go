// Package behaviours writes docs/behaviours.md from the specs.
package behaviours

import (
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

//go:embed page.md.tmpl
var layout string

// page is what the layout draws on. It notes the specs that have been listed, so that none can be left out.
type page struct {
	specs  []catalog.Spec
	listed map[string]bool
}

// Page returns the page. It is an error if the layout names a spec or an area that does not exist, or has no place for one that does.
func Page(specs []catalog.Spec) (string, error) {
	parsed, err := template.New("page").Parse(layout)
	if err != nil {
		return "", err
	}
	p := page{specs: specs, listed: map[string]bool{}}
	var out strings.Builder
	if err := parsed.Execute(&out, p); err != nil {
		return "", err
	}
	for _, spec := range specs {
		if !p.listed[spec.ID] {
			return "", fmt.Errorf("page.md.tmpl has no section for the area of %s", spec.ID)
		}
	}
	return out.String(), nil
}

// Answer states one behaviour in full, with a link to its row.
func (p page) Answer(id string) (string, error) {
	i := slices.IndexFunc(p.specs, func(spec catalog.Spec) bool { return spec.ID == id })
	if i < 0 {
		return "", fmt.Errorf("there is no spec %s", id)
	}
	return fmt.Sprintf("%s ([`%s`](#%s))", statement(p.specs[i]), id, anchor(id)), nil
}

// Table lists the behaviours of some areas.
func (p page) Table(areas ...string) (string, error) {
	rows := []string{"| Behaviour | Releases | Spec |", "|---|---|---|"}
	for _, area := range areas {
		before := len(rows)
		for _, spec := range p.specs {
			if path.Dir(spec.ID) == area {
				p.listed[spec.ID] = true
				rows = append(rows, fmt.Sprintf("| <a id=%q></a>%s | %s | `%s` |", anchor(spec.ID), statement(spec), preconditions(spec), spec.ID))
			}
		}
		if len(rows) == before {
			return "", fmt.Errorf("there is no spec in the area %s", area)
		}
	}
	return strings.Join(rows, "\n"), nil
}

func statement(spec catalog.Spec) string {
	sentences := []string{sentence(spec.Title)}
	for _, difference := range spec.Differences {
		sentences = append(sentences, fmt.Sprintf("*Karpenter %s:* %s", difference.Releases.InWords(), sentence(difference.Behaviour)))
	}
	for _, issue := range spec.KnownIssues {
		releases := "all releases"
		if issue.Releases != "" {
			releases = issue.Releases.InWords()
		}
		if issue.Number != 0 {
			releases += ", " + release.IssueLink(issue.Number)
		}
		sentences = append(sentences, fmt.Sprintf("**%s in %s:** %s", lo.Ternary(issue.Race, "An occasional bug", "A bug"), releases, sentence(issue.Summary)))
	}
	return strings.Join(sentences, " ")
}

func preconditions(spec catalog.Spec) string {
	parts := []string{spec.Releases.InWords()}
	if spec.UpgradeFrom != "" {
		parts = append(parts, "from a release "+spec.UpgradeFrom.InWords())
	}
	if slices.Contains(spec.Needs, capability.KWOKProvider) {
		parts = append(parts, "kwok only")
	}
	// The area's own section says so once.
	if slices.Contains(spec.Needs, capability.SimulatedAWS) && path.Dir(spec.ID) != "aws" {
		parts = append(parts, "AWS only")
	}
	for _, gate := range spec.Gates {
		if !gate.IsOn(release.DefaultKarpenter, nil) {
			parts = append(parts, fmt.Sprintf("gate `%s`", gate))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Settings)) {
		// The simulated cloud's own settings say nothing about Karpenter.
		if strings.HasPrefix(name, "PLUMBLINE_") {
			continue
		}
		// A whole document is not a value to show in a cell.
		if value := spec.Settings[name]; !strings.ContainsAny(value, " \n{|`") {
			name += "=" + value
		}
		parts = append(parts, "`"+name+"`")
	}
	return strings.Join(parts, ", ")
}

func sentence(words string) string { return cell(strings.TrimSuffix(words, ".")) + "." }

var cell = strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`).Replace

func anchor(id string) string { return strings.ReplaceAll(id, "/", "-") }
