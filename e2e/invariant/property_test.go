package invariant_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	opstatus "github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/plumbline/plumbline/e2e/invariant"
)

// breaches each break one invariant, by the least that they can, and return the name of what they broke it on.
var breaches = map[string]func(*model) string{
	invariant.Budget: func(m *model) string {
		for range 6 {
			m.grow()
		}
		m.budgets(budget(rapid.SampledFrom([]string{"0", "1", "3", "10%", "15%"}).Draw(m.t, "nodes")))
		m.Wait(long)
		for {
			n, _ := lo.Find(m.live, m.idle)
			room := m.room(drifted)
			m.disrupt(n, drifted)
			m.commands[n] = nil
			if room <= 0 {
				return n.claim.Name
			}
		}
	},
	invariant.PDB: func(m *model) string {
		n := m.grow()
		m.deleteClaim(n, user)
		pod := m.pod(n, "web")
		m.oneOf(func() { m.evict(pod, karpenter) }, func() { m.deletePod(pod, karpenter, podGrace) })
		return pod.Name
	},
	invariant.ReplacementFirst: func(m *model) string {
		m.budgets()
		n := m.grow()
		m.Wait(long)
		m.disrupt(n, drifted)
		next := m.add(m.replacement())
		m.deleteClaim(n, karpenter)
		m.initialize(next)
		return n.claim.Name
	},
	invariant.Reservation: func(m *model) string {
		m.Wait(long)
		for m.inReservation() < m.reserved {
			m.add(m.launch("r"))
		}
		return m.add(m.launch("r")).claim.Name
	},
	invariant.Leak: func(m *model) string {
		n := m.initialize(m.launch(""))
		m.deleteClaim(n, user)
		m.terminate(n)
		m.Remove(n.claim)
		return n.node.Name
	},
	invariant.KnownTypes:        flawed("Happy", to("True", "Happy", "")),
	invariant.Explained:         flawed("ConsistentStateFound", to("False", "ConsistencyCheckFailed", "")),
	invariant.EnumeratedReasons: flawed("Drifted", to("True", "Bored", "")),
	invariant.NoContradiction:   flawed("Drained", to("True", "Drained", "")),
	invariant.Monotonic:         flawed("Launched", movedBy(-time.Second)),
}

func flawed(conditionType string, change func(*opstatus.Condition)) func(*model) string {
	return func(m *model) string {
		claim := m.grow().claim
		m.Wait(long)
		m.rewrite(claim, conditionType, change)
		return claim.Name
	}
}

func TestLawfulHistoriesBreakNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		m.History.Unaudited = rapid.Bool().Draw(t, "unaudited")
		m.runLawfully()
		m.tearDown()
		NewWithT(t).Expect(sentences(invariant.Check(m.History))).To(BeEmpty())
	})
}

func TestOneBreachIsFoundAndNothingElse(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(breaches)) {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			m := newModel(t)
			m.runLawfully()
			subject := breaches[name](m)
			m.tearDown()
			NewWithT(t).Expect(invariant.Check(m.History)).To(ConsistOf(And(HaveField("Invariant", name), HaveField("Subject.Name", subject))))
		}))
	}
}
