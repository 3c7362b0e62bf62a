package check

import (
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Severity is how bad a finding is. Only an error fails a check.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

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
}

// rule is a kind of finding. Its id is permanent.
type rule struct {
	id       string
	severity Severity
	spec     string
}

// rules is what tests hold the specs and the manual to.
var rules []rule

func newRule(id string, severity Severity, spec string) rule {
	rules = append(rules, rule{id, severity, spec})
	return rules[len(rules)-1]
}

var (
	removedAPI            = newRule("removed-api", Error, "")
	removedKarpenterAPI   = newRule("removed-api", Error, "api/served-versions")
	unknownAPI            = newRule("unknown-api", Error, "")
	invalidField          = newRule("invalid-field", Error, "")
	budgetScheduleInvalid = newRule("budget-schedule-invalid", Error, "budgets/invalid-schedule")
	unrenderedTemplate    = newRule("unrendered-template", Error, "")
	expiryHeldByPDB       = newRule("expire-without-tgp", Warning, "expiration/stalls-without-tgp")
	expiryHeldByPod       = newRule("expire-without-tgp", Warning, "expiration/ignores-do-not-disrupt")
	pdbNeverAllows        = newRule("pdb-never-allows", Warning, "pdb/blocks-disruption")
	budgetAlwaysZero      = newRule("budget-always-zero", Warning, "budgets/most-restrictive-wins")
	budgetOpenOutside     = newRule("budget-open-outside-window", Warning, "budgets/schedule")
	onDemandSkipsReserved = newRule("on-demand-selector-skips-reserved", Warning, "reserved/on-demand-selector-skips")
	metricLabelRenamed    = newRule("metric-label-renamed", Warning, "metrics/reason-label-case")
	metricRenamed         = newRule("metric-renamed", Warning, "metrics/renamed")
	amiLatestDrifts       = newRule("ami-latest-drifts", Warning, "aws/ami-alias-latest")
	unsetPlaceholder      = newRule("unset-placeholder", Note, "")
	noLimits              = newRule("no-limits", Note, "limits/cpu-caps-pool")
	duplicateObject       = newRule("duplicate-object", Note, "")
)

// words is what a finding says.
type words struct{ message, consequence, fix string }

func (r rule) at(where manifest.Position, object string, says words) Finding {
	return Finding{r.id, r.severity, printable(where), line(object), line(says.message), line(says.consequence), line(says.fix), r.spec}
}

// on makes a finding about one field of an object.
func (r rule) on(object manifest.Object, path string, says words) Finding {
	return r.at(object.Field(path).Position, object.String(), says)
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
