package check

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// rule is a kind of finding. Its id is permanent.
type rule struct {
	id       string
	severity Severity
	// evidence is the id of a spec that demonstrates it, or a URL. A warning has one.
	evidence string
}

func (r rule) shownBy(evidence string) rule {
	r.evidence = evidence
	return r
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

func newRule(id string, severity Severity, evidence string) rule {
	rules = append(rules, rule{id, severity, evidence})
	return rules[len(rules)-1]
}

func register(a analyzer) bool { //nolint:unparam // the result lets a file call it where it declares its rules
	analyzers = append(analyzers, a)
	slices.SortStableFunc(analyzers, func(a, b analyzer) int { return cmp.Compare(a.order, b.order) })
	return true
}

// pass is what every analyzer reads about one cluster, and where it reports.
type pass struct {
	*target
	// latest is subjects without those that a later manifest replaces.
	subjects, latest []*subject
	pools            []*pool
	workloads        []*workload
	// around is what the input may add to the cluster. A finding that something is missing must hold with it too.
	around *surroundings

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

func (p *pass) analyze() []Finding {
	p.byObject = make([][]Finding, len(p.subjects))
	for _, a := range analyzers {
		a.run(p)
	}
	return append(slices.Concat(p.byObject...), p.findings...)
}

// eachWorkload and eachPool adapt functions in the same way.
func eachWorkload(run func(*pass, *workload)) func(*pass) {
	return func(p *pass) {
		for _, w := range p.workloads {
			run(p, w)
		}
	}
}

func eachPool(run func(*pass, *pool)) func(*pass) {
	return func(p *pass) {
		for _, pool := range p.pools {
			run(p, pool)
		}
	}
}

// details is the text of a finding.
type details struct{ message, consequence, fix string }

func (r rule) at(where manifest.Position, object string, d details) Finding {
	f := Finding{ID: r.id, Severity: r.severity, Position: printable(where), Object: line(object), Message: line(d.message), Consequence: line(d.consequence), Fix: line(d.fix)}
	if f.Spec = r.evidence; strings.HasPrefix(r.evidence, "https://") {
		f.Spec, f.Source = "", r.evidence
	}
	return f
}

// on makes a finding about one field of an object.
func (r rule) on(object manifest.Object, path string, d details) Finding {
	return r.within(object, object.Field(path).Position, d)
}

// within makes one about a part of an object that has no path, as it is inside a string.
func (r rule) within(object manifest.Object, where manifest.Position, d details) Finding {
	f := r.at(where, object.String(), d)
	f.excuse = excuseFor(object, r.id)
	if object.Cluster != "" && object.Cluster != "." && !strings.HasPrefix(where.File, object.Cluster+string(filepath.Separator)) {
		f.In = line(object.Cluster)
	}
	return f
}
