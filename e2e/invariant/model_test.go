package invariant_test

import (
	"time"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// model is a correct Karpenter in a restless cluster. It asks Karpenter's own code for budgets, which the invariant does not.
type model struct {
	*world
	t    *rapid.T
	live []*machine
	// commands maps each node under disruption to its replacement, if it has one.
	commands map[*machine]*machine
	reserved int
	guard    *policyv1.PodDisruptionBudget
}

func newModel(t *rapid.T) *model {
	m := &model{world: newWorld(), t: t, commands: map[*machine]*machine{}}
	m.pool.Spec.Template.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Minute}
	m.reconcilePool()
	m.guard = m.pdb("web", 1)
	for range rapid.IntRange(1, 5).Draw(t, "size") {
		m.grow()
	}
	return m
}

func (m *model) add(machine *machine) *machine {
	m.live = append(m.live, machine)
	return machine
}

func (m *model) grow() *machine { return m.initialize(m.add(m.launch(""))) }

func initialized(m *machine) bool { return m.node != nil }
func deleting(m *machine) bool    { return m.claim.DeletionTimestamp != nil }

func (m *model) disrupting(machine *machine) bool { return lo.HasKey(m.commands, machine) }

func (m *model) idle(machine *machine) bool {
	return initialized(machine) && !deleting(machine) && !m.disrupting(machine)
}

// withOne acts on some machine that fits, if there is one.
func (m *model) withOne(fits func(*machine) bool, act func(*machine)) {
	if all := lo.Filter(m.live, func(machine *machine, _ int) bool { return fits(machine) }); len(all) > 0 {
		act(all[rapid.IntRange(0, len(all)-1).Draw(m.t, "machine")])
	}
}

func (m *model) room(reason karpv1.DisruptionReason) int {
	using := lo.CountBy(m.live, func(machine *machine) bool {
		return initialized(machine) && (!m.idle(machine) || machine.node.Status.Conditions[0].Status != "True")
	})
	return m.pool.MustGetAllowedDisruptions(m.clock(), lo.CountBy(m.live, initialized), reason) - using
}

func (m *model) editBudgets() {
	m.budgets(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) karpv1.Budget {
		b := budget(rapid.SampledFrom([]string{"1", "2", "34%", "50%", "100%", "0"}).Draw(t, "nodes"),
			rapid.SampledFrom([][]karpv1.DisruptionReason{nil, {drifted}, {empty, underutilized}}).Draw(t, "reasons")...)
		if rapid.Bool().Draw(t, "scheduled") {
			b.Schedule, b.Duration = new("*/2 * * * *"), &metav1.Duration{Duration: time.Minute}
		}
		return b
	}), 0, 3).Draw(m.t, "budgets")...)
	m.reconcilePool()
}

// stir is something that others do to the cluster.
func (m *model) stir() {
	m.oneOf(m.editBudgets, func() { m.grow() },
		func() { m.withOne(initialized, func(n *machine) { m.ready(n, rapid.Bool().Draw(m.t, "ready")) }) },
		func() {
			m.withOne(func(n *machine) bool { return initialized(n) && !deleting(n) }, func(n *machine) { m.deleteClaim(n, user) })
		},
		func() {
			m.withOne(func(n *machine) bool { return !initialized(n) }, func(n *machine) { m.initialize(n) })
		},
		func() { m.withOne(deleting, m.retire) })
}

func (m *model) retire(n *machine) {
	m.finish(n)
	m.live = lo.Without(m.live, n)
	delete(m.commands, n)
}

// decide acts on what was true up to 9 s before.
func (m *model) decide() {
	reason := rapid.SampledFrom([]karpv1.DisruptionReason{drifted, empty, underutilized}).Draw(m.t, "reason")
	if reason != drifted {
		m.Wait(15 * time.Second)
	}
	if m.room(reason) <= 0 {
		return
	}
	m.withOne(m.idle, func(n *machine) {
		for range rapid.IntRange(0, 3).Draw(m.t, "delay") {
			m.stir()
			m.Wait(3 * time.Second)
		}
		if deleting(n) {
			return
		}
		m.disrupt(n, reason)
		m.commands[n] = nil
		if reason != empty && rapid.Bool().Draw(m.t, "replaced") {
			m.commands[n] = m.add(m.replacement())
		}
	})
}

func (m *model) proceed() {
	m.withOne(func(n *machine) bool {
		return m.disrupting(n) && !deleting(n) && (m.commands[n] == nil || initialized(m.commands[n]))
	}, func(n *machine) { m.deleteClaim(n, karpenter) })
}

func (m *model) rollBack() {
	m.withOne(func(n *machine) bool { return m.disrupting(n) && !deleting(n) }, func(n *machine) {
		m.cancel(n)
		delete(m.commands, n)
	})
}

func (m *model) drain() {
	m.withOne(deleting, func(n *machine) {
		pod := m.pod(n, "web")
		if m.guard.Status.DisruptionsAllowed > 0 {
			m.evict(pod, karpenter, m.guard)
		} else {
			m.Wait(time.Minute - podGrace)
			m.deletePod(pod, karpenter, podGrace)
		}
		m.Remove(pod)
		m.allow(m.guard, rapid.Int32Range(0, 2).Draw(m.t, "allowed"))
	})
}

func (m *model) inReservation() int {
	return lo.CountBy(m.live, func(n *machine) bool { return len(n.entry.Labels) > 1 })
}

func (m *model) useReservation() {
	if m.inReservation() < m.reserved {
		m.add(m.launch("r"))
	}
	m.reserved = rapid.IntRange(0, 3).Draw(m.t, "reserved")
	m.reserve("r", m.reserved)
}

func (m *model) backdate() {
	m.withOne(initialized, func(n *machine) {
		m.rewrite(n.claim, "Registered", movedBy(-time.Hour))
		m.Forged(n.claim)
	})
}

func (m *model) crash() {
	m.restart("")
	for _, n := range m.live {
		if m.disrupting(n) && !deleting(n) {
			m.cancel(n)
		}
	}
	clear(m.commands)
}

func (m *model) oneOf(actions ...func()) {
	actions[rapid.IntRange(0, len(actions)-1).Draw(m.t, "action")]()
}

func (m *model) runLawfully() {
	for range rapid.IntRange(10, 40).Draw(m.t, "steps") {
		m.oneOf(m.decide, m.stir, m.decide, m.proceed, m.stir, m.drain, m.useReservation, m.rollBack, m.backdate, m.crash)
		m.Wait(rapid.SampledFrom([]time.Duration{0, time.Second, long, time.Minute}).Draw(m.t, "pause"))
	}
}

func (m *model) tearDown() {
	m.Remove(m.pool)
	for _, n := range m.live {
		if !deleting(n) {
			m.deleteClaim(n, user)
		}
		m.retire(n)
	}
	m.Settle()
}
