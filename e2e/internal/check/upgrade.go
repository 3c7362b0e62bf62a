package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/release/metric"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

var (
	changedByUpgrade = newRule("changed-by-upgrade", Warning, upgradeGuide)
	touchedByUpgrade = newRule("changed-by-upgrade", Note, upgradeGuide)
	brokenRelease    = newRule("broken-release", Warning, release.IssueURL(2785))

	_ = register(analyzer{order: 115, run: upgradeFindings})
	_ = register(analyzer{order: 116, run: eachWorkload(spreadOnBrokenRelease)})
)

// withdrawn is the release of the AWS provider that its guide says not to upgrade to.
const withdrawn = "v1.8.4"

// Upgrade is what changes between two releases, apart from the findings.
type Upgrade struct {
	From string `json:"from"`
	// Steps are what no manifest shows.
	Steps []Step `json:"steps"`
	// Differences are the behaviours that specs know to differ.
	Differences []Difference `json:"differences"`
}

// Step is something to do before or with an upgrade.
type Step struct {
	// Release is the minor version that calls for it. It is empty for a step of the whole upgrade.
	Release string `json:"release,omitempty"`
	Change  string `json:"change"`
	Action  string `json:"action"`
	Spec    string `json:"spec,omitempty"`
}

// Difference is what a spec sees on each side.
type Difference struct {
	Spec      string `json:"spec"`
	Behaviour string `json:"behaviour"`
	// Before and After are how each side departs from that, where the other does not.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

func (t *target) crosses(c *change) bool {
	return t.from != "" && semver.Compare(t.from, c.since) < 0 && semver.Compare(t.karpenter, c.since) >= 0
}

func upgradeFindings(p *pass) {
	for _, c := range guide {
		if !p.crosses(c) {
			continue
		}
		report := func(s *subject, path string) {
			if path != "" {
				rule := lo.Ternary(c.mild, touchedByUpgrade, changedByUpgrade).shownBy(cmp.Or(c.spec, lo.Ternary(c.since == "v1.0", migrationGuide, upgradeGuide)))
				p.report(rule.on(s.Object, path, details{message: fmt.Sprintf("%s (from %s)", c.what, c.since[1:]), fix: c.do}))
			}
		}
		for _, s := range p.subjects {
			switch {
			case c.inClass != nil && s.Kind.GroupKind() == ec2NodeClass:
				report(s, c.inClass(p, s))
			case c.inPool != nil && s.pool != nil && builtInPools[s.pool.Provider] == nil:
				report(s, c.inPool(p, s.pool))
			case c.inSettings != nil && s.settings != nil:
				report(s, when(c.inSettings(s.settings), "spec"))
			}
		}
		for _, w := range lo.Ternary(c.inWorkload != nil, p.workloads, nil) {
			report(w.subject, prefixed(w.podPath, c.inWorkload(p, w)))
		}
	}
}

func spreadOnBrokenRelease(p *pass, w *workload) {
	if p.aws == withdrawn && len(w.template.Spec.TopologySpreadConstraints) > 0 && w.getsNodes() {
		p.report(brokenRelease.on(w.Object, w.podPath+"spec.topologySpreadConstraints", details{
			"the AWS provider " + withdrawn + " has a regression in topology spread, and its guide says not to upgrade to it", "its pods may get no node", "choose a later patch of 1.8",
		}))
	}
}

// upgradeOf takes the subjects to learn which provider they are for, and which kinds of object could not show a change.
func upgradeOf(t *target, subjects []*subject) *Upgrade {
	u := &Upgrade{From: t.from, Steps: []Step{}, Differences: []Difference{}}
	has := func(holds func(*subject) bool) bool { return slices.ContainsFunc(subjects, holds) }
	isAWS := t.cluster.AWS != nil || !has(func(s *subject) bool { return s.pool != nil })
	before, after := release.NewestKubernetes(t.from), release.NewestKubernetes(t.karpenter)
	u.Steps = append(u.Steps, Step{
		Change: fmt.Sprintf("By its compatibility table, Karpenter %s supports Kubernetes up to %s, and %s up to %s", semver.MajorMinor(t.from)[1:], before[1:], semver.MajorMinor(t.karpenter)[1:], after[1:]),
		Action: lo.Ternary(semver.Compare(semver.MajorMinor(t.cluster.Kubernetes), after) > 0, "keep Kubernetes at "+after[1:]+" or below", "upgrade Karpenter before Kubernetes goes beyond "+before[1:]),
	})
	hasClasses := has(func(s *subject) bool { return s.Kind.GroupKind() == ec2NodeClass }) && !t.unseen[ec2NodeClass.Kind]
	hasWorkloads := has(func(s *subject) bool { return len(templatesIn(s)) > 0 })
	hasPools := has(func(s *subject) bool { return s.pool != nil }) && !t.unseen["NodePool"]
	for _, c := range guide {
		shown := (c.inClass != nil || c.inPool != nil || c.inWorkload != nil) && (c.inClass == nil || hasClasses) && (c.inPool == nil || hasPools) && (c.inWorkload == nil || hasWorkloads)
		if t.crosses(c) && (isAWS || !c.aws) && (c.alsoStep || !shown) {
			u.Steps = append(u.Steps, Step{c.since[1:], c.what, c.do, c.spec})
		}
	}
	if gone := lo.Without(metric.Of(t.from), metric.Of(t.karpenter)...); len(gone) > 0 {
		u.Steps = append(u.Steps, Step{Change: "These metrics are renamed or gone: " + strings.Join(gone, ", "), Action: "give check your rule files and dashboards too"})
	}
	u.addDifferences(t, isAWS)
	return u
}

// addDifferences begins at 1.0, before which there are no specs.
func (u *Upgrade) addDifferences(t *target, isAWS bool) {
	from := lo.Ternary(semver.Major(t.from) == "v0", "v1.0.0", t.from)
	specs, _ := catalog.Registered.Select(catalog.SuiteAll, "") // a program may have none
	for _, spec := range specs {
		if spec.NotFor(from) != "" || spec.NotFor(t.karpenter) != "" || !isAWS && strings.HasPrefix(spec.ID, "aws/") {
			continue
		}
		if before, after := lo.Difference(departures(spec, from), departures(spec, t.karpenter)); len(before)+len(after) > 0 {
			u.Differences = append(u.Differences, Difference{spec.ID, spec.Title + ".", strings.Join(before, " "), strings.Join(after, " ")})
		}
	}
}

func departures(spec catalog.Spec, version string) (sentences []string) {
	for _, difference := range spec.Differences {
		if difference.Releases.Has(version) {
			sentences = append(sentences, difference.Behaviour)
		}
	}
	for _, issue := range spec.IssuesOf(version) {
		sentences = append(sentences, "A bug"+when(issue.Number > 0, fmt.Sprintf(", #%d", issue.Number))+": "+issue.Summary)
	}
	return lo.Map(sentences, func(s string, _ int) string { return strings.TrimSuffix(s, ".") + "." })
}
