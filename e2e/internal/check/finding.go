package check

import (
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Severity is how bad a finding is. By default only an error fails a check.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Severities has the worst first.
var Severities = []Severity{Error, Warning, Note}

// Finding is one thing that a user should know. Its strings are single printable lines.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	manifest.Position
	// Object is like "NodePool general".
	Object      string `json:"object,omitempty"`
	Message     string `json:"message"`
	Consequence string `json:"consequence,omitempty"`
	Fix         string `json:"fix,omitempty"`
	// Spec is the id of the spec that demonstrates the consequence.
	Spec string `json:"spec,omitempty"`
	// Source is the URL of what says so, where no spec does or an upstream issue says more.
	Source string `json:"source,omitempty"`
	// In names the overlays in which it shows, if its file is not inside them.
	In string `json:"in,omitempty"`

	// excuse is the reason with which its object's annotation ignores it.
	excuse string
}

// line keeps a user's text from acting on a terminal, or passing for another finding.
func line(s string) string {
	const longest = 600
	return text.Line(s, longest)
}

func printable(where manifest.Position) manifest.Position {
	where.File = strings.NewReplacer("\n", "\uFFFD", "\t", "\uFFFD").Replace(text.Printable(where.File))
	return where
}
