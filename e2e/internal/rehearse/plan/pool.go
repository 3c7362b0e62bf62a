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
	// shortConsolidateAfter is the longest that a pool waits where there are short cuts.
	shortConsolidateAfter = 10 * time.Second
	// Reprieve is added to every expireAfter, so that nodes expire only when a trial takes it away again.
	Reprieve = 10 * 365 * 24 * time.Hour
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
	written  manifest.Object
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

// Spec is as the cluster has it, and is only to be read.
func (p *Pool) Spec() *karpv1.NodePoolSpec { return &p.typed.Spec }

// Where returns the place of one of its fields, or else of the nearest one above that.
func (p *Pool) Where(path string) manifest.Position { return p.written.Field(path).Position }

func (m *maker) addPools(pools, classes []check.Item) {
	given := lo.KeyBy(classes, func(item check.Item) classRef { return classRef{item.Kind.Kind, item.Name()} })
	for _, item := range pools {
		typed, _ := item.Typed.DeepCopyObject().(*karpv1.NodePool) // others were passed over
		typed.Name = nameOf(item)
		d := m.open(item)
		pool := &Pool{Name: typed.Name, typed: typed, written: item.Object, replicas: int(lo.FromPtr(typed.Spec.Replicas))}
		m.fitTemplate(d, &typed.Spec.Template)
		m.fitTimers(d, item.Object, &typed.Spec)
		pool.Budgets = m.fitBudgets(d, item.Object, typed.Spec.Disruption.Budgets)
		pool.offers, pool.class = placement.Of(typed), m.classFor(d.Subject, lo.FromPtr(typed.Spec.Template.Spec.NodeClassRef), given)
		pool.class.pools = append(pool.class.pools, pool)
		set(d, "spec.template.spec.nodeClassRef", pool.class.ref)
		disruption := typed.Spec.Disruption
		pool.Expires = typed.Spec.Template.Spec.ExpireAfter.Duration != nil
		pool.Repacks = typed.Spec.Replicas == nil && disruption.ConsolidateAfter.Duration != nil && disruption.ConsolidationPolicy != karpv1.ConsolidationPolicyWhenEmpty
		pool.Object, m.Pools = d.Object, append(m.Pools, pool)
	}
	m.allPools = append(m.allPools, m.Pools...)
	m.finishClasses(classes)
}

func (m *maker) fitTemplate(d *document, template *karpv1.NodeClaimTemplate) {
	note := m.noter(d.Subject)
	template.Spec.Requirements = m.words.requirements(template.Spec.Requirements, note)
	set(d, "spec.template.spec.requirements", template.Spec.Requirements)
	if len(template.Labels) > 0 {
		template.Labels = m.words.labels(template.Labels, note)
		set(d, "spec.template.metadata.labels", template.Labels)
	}
}

func (m *maker) fitTimers(d *document, written manifest.Object, spec *karpv1.NodePoolSpec) {
	if after := spec.Disruption.ConsolidateAfter.Duration; m.ShortCuts && !m.Snapshot && after != nil && *after > shortConsolidateAfter {
		m.substitute(d.Subject, "on the real clock consolidateAfter is %s, not %s", shortConsolidateAfter, written.Text("spec.disruption.consolidateAfter"))
		spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration(shortConsolidateAfter.String())
		set(d, "spec.disruption.consolidateAfter", shortConsolidateAfter.String())
	}
	if life := spec.Template.Spec.ExpireAfter; life.Duration != nil {
		m.substitute(d.Subject, "its nodes expire only in the drill expire and during --duration, unless they were exported overdue")
		set(d, "spec.template.spec.expireAfter", reprieved(life))
	}
}

func reprieved(life karpv1.NillableDuration) karpv1.NillableDuration {
	if life.Duration == nil {
		return life
	}
	return karpv1.MustParseNillableDuration((min(*life.Duration, 10*Reprieve) + Reprieve).Round(time.Second).String())
}

// fitBudgets keeps each window as it is at the plan's moment, where there are short cuts. Otherwise it could
// close on one release before the other has been through it. An invalid schedule stays as it is.
func (m *maker) fitBudgets(d *document, written manifest.Object, budgets []karpv1.Budget) (frozen []Budget) {
	moved := false
	for i := range budgets {
		b := &budgets[i]
		field := written.Field(fmt.Sprintf("spec.disruption.budgets[%d]", i))
		words := describe(*b, field)
		if m.ShortCuts && b.Schedule != nil && budget.ScheduleError(*b) == nil {
			open, halfYear := budget.IsActive(*b, m.At), time.Now().UTC().AddDate(0, 6, 0)
			m.substitute(d.Subject, "on the real clock the window %q stays %s, as it is on %s", *b.Schedule, lo.Ternary(open, "open", "closed"), m.At.UTC().Format("Mon 2 Jan at 15:04 UTC"))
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

// Pool returns the one of that name, or nil.
func (p *Plan) Pool(name string) *Pool {
	if i := slices.IndexFunc(p.Pools, func(pool *Pool) bool { return pool.Name == name }); i >= 0 {
		return p.Pools[i]
	}
	return nil
}
