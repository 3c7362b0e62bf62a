package reconcile_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

func (s *script) putNode(name, colour string) (*corev1.Node, history.Mark) {
	node := &corev1.Node{ObjectMeta: historytest.Meta(name)}
	node.Labels = map[string]string{"colour": colour}
	return node, s.Put(node)
}

var red = reconcile.HasLabel("colour", "red")

func TestAwaitCountIsExactAndAboutThePresent(t *testing.T) {
	scripted(t, func(s *script) {
		pool, _ := s.putPool(2, metav1.ConditionTrue, 1)
		count := func(kind string, want int, conditions ...reconcile.Condition) error {
			_, err := reconcile.AwaitCount(s.t.Context(), s, history.RefOf(pool), kind, want, conditions...)
			return err
		}
		gone, _ := s.putNode("gone", "red")
		s.Remove(gone)
		s.putNode("a", "red")
		s.putNode("b", "red")
		s.Expect(count("Node", 1, red)).To(beFailure("there are 2"))

		s.future = func() { s.putNode("b", "blue") }
		s.Expect(count("Node", 1, red)).To(Succeed())
		s.Expect(count("Node", 2, red)).To(beFailure("there are 1; as for Node b, it has colour=blue"))
		s.Expect(count("NodePool", 1, reconcile.True("Ready"))).To(beFailure("older generation"))
		s.Expect(count("Node", 0, reconcile.Scheduled())).To(MatchError(reconcile.ErrMisuse))

		s.putPool(2, metav1.ConditionTrue, 0)
		s.Expect(count("NodePool", 0, reconcile.True("Ready"))).To(MatchError(reconcile.ErrNoObservedGeneration))
	})
}

func TestAwaitEverCountsWhatHasEnded(t *testing.T) {
	scripted(t, func(s *script) {
		node, _ := s.putNode("a", "red")
		s.putNode("a", "blue")
		s.future = func() { s.putNode("b", "red") }
		s.Expect(reconcile.AwaitEver(s.t.Context(), s, history.RefOf(node), "Node", 2, red)).To(HaveLen(2))
		_, err := reconcile.AwaitEver(s.t.Context(), s, history.RefOf(node), "Node", 3, red)
		s.Expect(err).To(beFailure("there were 2, out of 2"))
	})
}

func TestAtOnceSeesEveryMomentFromTheMark(t *testing.T) {
	scripted(t, func(s *script) {
		span := func(since history.Mark) []int {
			fewest, most, err := reconcile.AtOnce(s.t.Context(), s, "Node", since, red)
			s.Expect(err).NotTo(HaveOccurred())
			return []int{fewest, most}
		}
		start := s.unrelatedChange("start")
		a, _ := s.putNode("a", "red")
		s.putNode("b", "red")
		_, third := s.putNode("c", "red")
		s.Remove(a)
		middle := s.unrelatedChange("middle")
		s.putNode("b", "blue")
		s.putNode("b", "red")
		s.Expect(span(start)).To(Equal([]int{0, 3}))
		s.Expect(span(third)).To(Equal([]int{1, 3}))
		s.Expect(span(middle)).To(Equal([]int{1, 2}))
		s.Expect(span(s.unrelatedChange("end"))).To(Equal([]int{2, 2}))

		_, _, err := reconcile.AtOnce(s.t.Context(), s, "Node", start, reconcile.Event("Evicted"))
		s.Expect(err).To(MatchError(reconcile.ErrMisuse))
	})
}

func TestNotTurnsAStateAroundAndNothingElse(t *testing.T) {
	scripted(t, func(s *script) {
		node, mark := s.putNode("a", "red")
		s.Expect(s.await(node, reconcile.Not(red))).To(beFailure("the opposite is so"))
		s.putNode("a", "blue")
		s.Expect(s.await(node, reconcile.Not(red).After(mark))).To(Succeed())
		for _, unfit := range []reconcile.Condition{reconcile.Event("Evicted"), red.After(mark), reconcile.Scheduled()} {
			s.Expect(s.await(node, reconcile.Not(unfit))).To(MatchError(reconcile.ErrMisuse), unfit.String())
		}
		s.Remove(node)
		s.Expect(s.await(node, reconcile.Not(red))).To(beFailure("it is gone"))
	})
}

func TestEventsCanBeMatchedByType(t *testing.T) {
	scripted(t, func(s *script) {
		node, _ := s.putNode("a", "red")
		s.Put(&corev1.Event{
			ObjectMeta: historytest.Meta("event"), InvolvedObject: corev1.ObjectReference{UID: node.UID},
			Source: corev1.EventSource{Component: "karpenter"}, Type: corev1.EventTypeWarning, Reason: "FailedDraining",
		})
		s.Expect(s.await(node, reconcile.Warning("FailedDraining"))).To(Succeed())
		s.Expect(s.await(node, reconcile.Normal("FailedDraining"))).To(beFailure("one of the type Warning"))
	})
}
