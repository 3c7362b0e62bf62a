package check

import (
	"cmp"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// rule is a kind of finding. Its id is permanent, and a warning names a spec that demonstrates it.
type rule struct {
	id       string
	severity Severity
	spec     string
}

// analyzer reports the findings of one rule, or of a few that share their work. Each has a file of its own, with its rules.
type analyzer struct {
	// order says when it runs, and so sorts findings that are on the same line.
	order int
	run   func(*pass)
}

var (
	// rules lets a test compare them with the specs and the manual.
	rules     []rule
	analyzers []analyzer
)

func newRule(id string, severity Severity, spec string) rule {
	rules = append(rules, rule{id, severity, spec})
	return rules[len(rules)-1]
}

func register(a analyzer) bool { //nolint:unparam // the result lets a file call it where it declares its rules
	analyzers = append(analyzers, a)
	slices.SortStableFunc(analyzers, func(a, b analyzer) int { return cmp.Compare(a.order, b.order) })
	return true
}

// pass is what every analyzer reads, and where it reports.
type pass struct {
	// karpenter is the release whose behaviour is expected.
	karpenter string
	// latest is subjects without those that a later manifest replaces.
	subjects, latest []*subject
	pools            []*pool
	workloads        []*workload
	placeholders     []manifest.Placeholder

	// byObject has the findings of [eachObject] for each of the subjects. They sort before the others on their line.
	byObject [][]Finding
	findings []Finding
}

func (p *pass) report(f Finding) { p.findings = append(p.findings, f) }

// eachObject adapts a function that looks at one object at a time. It skips objects that have no schema.
func eachObject(run func(*pass, *subject) []Finding) func(*pass) {
	return func(p *pass) {
		for i, s := range p.subjects {
			if !s.NoSchema {
				p.byObject[i] = append(p.byObject[i], run(p, s)...)
			}
		}
	}
}

// analyze returns all findings, by file and line.
func (p *pass) analyze() []Finding {
	p.byObject = make([][]Finding, len(p.subjects))
	for _, a := range analyzers {
		a.run(p)
	}
	findings := append(slices.Concat(p.byObject...), p.findings...)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return findings
}

// details is the text of a finding.
type details struct{ message, consequence, fix string }

func (r rule) at(where manifest.Position, object string, d details) Finding {
	return Finding{r.id, r.severity, printable(where), line(object), line(d.message), line(d.consequence), line(d.fix), r.spec}
}

// on makes a finding about one field of an object.
func (r rule) on(object manifest.Object, path string, d details) Finding {
	return r.at(object.Field(path).Position, object.String(), d)
}
