package invariant_test

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

func names(violations []invariant.Violation) []string {
	return lo.Map(violations, func(v invariant.Violation, _ int) string { return v.Invariant })
}

func TestViolationsAreOrderedAndChosenByName(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	m := w.fleet(1, budget("0"))[0]
	w.rewrite(m.claim, "Happy", to("True", "Happy", ""))
	w.disrupt(m, drifted)
	w.launch("unknown")
	w.rewrite(m.claim, "Drifted", to("True", "Bored", ""))

	all := invariant.Check(w.History)
	g.Expect(names(all)).To(Equal([]string{invariant.KnownTypes, invariant.Budget, invariant.Reservation, invariant.EnumeratedReasons}))
	g.Expect(all[1].Subject).To(Equal(history.RefOf(m.claim)))
	g.Expect(all[1].Breach.Change).To(BeIdenticalTo(w.History.Latest(history.RefOf(m.node))))
	g.Expect(names(invariant.CheckOnly(w.History, invariant.Conditions))).To(Equal([]string{invariant.KnownTypes, invariant.EnumeratedReasons}))
	g.Expect(names(invariant.CheckOnly(w.History, invariant.EnumeratedReasons, invariant.Budget))).To(Equal([]string{invariant.Budget, invariant.EnumeratedReasons}))
	g.Expect(invariant.CheckOnly(w.History, invariant.Leak)).To(BeEmpty())
	g.Expect(func() { invariant.CheckOnly(w.History, "budgets") }).To(PanicWith(ContainSubstring(`no invariant "budgets"; valid choices: budget, pdb`)))
}

func TestACheckoutOrANewerReleaseIsCheckedAgainstTheVocabularyOnlyOnRequest(t *testing.T) {
	for _, release := range []string{"", "v1.99.0"} {
		t.Run(cmp.Or(release, "a checkout"), func(t *testing.T) {
			g, w := NewWithT(t), newWorld()
			w.History.Release = release
			w.rewrite(w.fleet(1, budget("0"))[0].claim, "Happy", to("True", "Happy", ""))
			g.Expect(invariant.Check(w.History)).To(BeEmpty())
			g.Expect(invariant.CheckOnly(w.History, invariant.KnownTypes)).To(ConsistOf(And(
				HaveField("Invariant", invariant.KnownTypes), HaveField("Expected", ContainSubstring("that Karpenter v1.15.2 has")))))
		})
	}
}
