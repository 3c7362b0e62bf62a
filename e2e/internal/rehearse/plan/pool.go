package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

const (
	// ConsolidateAfter is the longest that any pool waits.
	ConsolidateAfter = 10 * time.Second
	// shortestLife keeps nodes from expiring outside the drill that expires them.
	shortestLife = 12 * time.Hour
)

// Pool is a NodePool.
type Pool struct {
	Object
	Name string
	// Budgets are those that are applied, in the user's order.
	Budgets []Budget
	// Expires says that its nodes do, and Repacks that it consolidates those that are not empty.
	Expires, Repacks bool

	// typed is the pool as it is applied, less what our types lack.
	typed    *karpv1.NodePool
	offers   *placement.Pool
	class    *class
	replicas int
}

// Budget is one of a pool's.
type Budget struct {
	karpv1.Budget
	// Written says how the user wrote it, and where.
	Written string
}

// BudgetsApplied returns the budgets as the cluster has them.
func (p *Pool) BudgetsApplied() []karpv1.Budget { return p.typed.Spec.Disruption.Budgets }

func (m *maker) addPools(pools, classes []check.Item) {
	given := lo.KeyBy(classes, func(item check.Item) classRef { return classRef{item.Kind.Kind, item.Name()} })
	for _, item := range pools {
		typed, _ := item.Typed.DeepCopyObject().(*karpv1.NodePool) // others were passed over
		typed.Name = nameOf(item)
		d := m.open(item)
		pool := &Pool{Name: typed.Name, typed: typed, replicas: int(lo.FromPtr(typed.Spec.Replicas))}
		m.fitTemplate(d, &typed.Spec.Template)
		m.shortenTimers(d, item.Object, &typed.Spec)
		pool.Budgets = m.freezeWindows(d, item.Object, typed.Spec.Disruption.Budgets)
		pool.offers, pool.class = placement.Of(typed), m.classFor(d.Subject, lo.FromPtr(typed.Spec.Template.Spec.NodeClassRef), given)
		pool.class.pools = append(pool.class.pools, pool)
		set(d, "spec.template.spec.nodeClassRef", pool.class.ref)
		disruption := typed.Spec.Disruption
		pool.Expires = typed.Spec.Template.Spec.ExpireAfter.Duration != nil
		pool.Repacks = typed.Spec.Replicas == nil && disruption.ConsolidateAfter.Duration != nil && disruption.ConsolidationPolicy != karpv1.ConsolidationPolicyWhenEmpty
		pool.Object, m.Pools = d.Object, append(m.Pools, pool)
	}
	m.finishClasses(classes)
}

func (m *maker) fitTemplate(d *document, template *karpv1.NodeClaimTemplate) {
	note := func(format string, args ...any) { m.substitute(d.Subject, format, args...) }
	template.Spec.Requirements = m.words.requirements(template.Spec.Requirements, note)
	set(d, "spec.template.spec.requirements", template.Spec.Requirements)
	if len(template.Labels) > 0 {
		template.Labels = m.words.labels(template.Labels, note)
		set(d, "spec.template.metadata.labels", template.Labels)
	}
	if len(template.Spec.StartupTaints) > 0 {
		note("its startup taints are dropped, as no agent runs to remove them")
		template.Spec.StartupTaints = nil
		d.remove("spec.template.spec.startupTaints")
	}
}

func (m *maker) shortenTimers(d *document, written manifest.Object, spec *karpv1.NodePoolSpec) {
	if after := spec.Disruption.ConsolidateAfter.Duration; after != nil && *after > ConsolidateAfter {
		m.substitute(d.Subject, "consolidateAfter is %s, not %s", ConsolidateAfter, written.Field("spec.disruption.consolidateAfter").Text)
		set(d, "spec.disruption.consolidateAfter", ConsolidateAfter.String())
	}
	if life := spec.Template.Spec.ExpireAfter.Duration; life != nil && *life < shortestLife {
		m.substitute(d.Subject, "expireAfter is %.0fh, not %s, so that nodes expire only in their drill", shortestLife.Hours(), written.Field("spec.template.spec.expireAfter").Text)
		set(d, "spec.template.spec.expireAfter", shortestLife.String())
	}
}

// freezeWindows gives each scheduled budget a schedule that keeps it as it is at the plan's moment. Otherwise a window could
// close on one release before the other has been through it. An invalid schedule stays as it is.
func (m *maker) freezeWindows(d *document, written manifest.Object, budgets []karpv1.Budget) (frozen []Budget) {
	moved := false
	for i := range budgets {
		b := &budgets[i]
		field := written.Field(fmt.Sprintf("spec.disruption.budgets[%d]", i))
		words := describe(*b, field)
		if b.Schedule != nil && budget.ScheduleError(*b) == nil {
			open, halfYear := budget.IsActive(*b, m.At), time.Now().UTC().AddDate(0, 6, 0)
			m.substitute(d.Subject, "the window %q stays %s, as it is on %s", *b.Schedule, lo.Ternary(open, "open", "closed"), m.At.UTC().Format("Mon 2 Jan at 15:04 UTC"))
			b.Schedule = new(lo.Ternary(open, "* * * * *", fmt.Sprintf("0 0 1 %d *", halfYear.Month())))
			b.Duration, moved = &metav1.Duration{Duration: time.Hour}, true
		}
		frozen = append(frozen, Budget{*b, words})
	}
	if moved {
		set(d, "spec.disruption.budgets", budgets)
	}
	return frozen
}

func describe(b karpv1.Budget, field manifest.Field) string {
	words := []string{fmt.Sprintf("nodes %q", b.Nodes)}
	if b.Schedule != nil {
		words = append(words, fmt.Sprintf("%s %q", lo.Ternary(budget.ScheduleError(b) == nil, "schedule", "invalid schedule"), *b.Schedule))
	}
	return fmt.Sprintf("%s (%s)", strings.Join(words, ", "), lo.Ternary(field.Given, field.String(), "the default"))
}

func (p *Plan) pool(name string) *Pool {
	if i := slices.IndexFunc(p.Pools, func(pool *Pool) bool { return pool.Name == name }); i >= 0 {
		return p.Pools[i]
	}
	return nil
}
