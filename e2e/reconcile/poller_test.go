package reconcile_test

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

var ready = reconcile.True("Ready")

func TestRejectsReadyFromAnOlderGeneration(t *testing.T) {
	scripted(t, func(s *script) {
		s.putPool(1, "True", 1)
		pool, _ := s.putPool(2, "True", 1)
		err := s.await(pool, ready)
		s.Expect(err).To(MatchError(reconcile.ErrStale))
		s.Expect(err).To(beFailure("observedGeneration is 1 and metadata.generation is 2"))

		s.future = func() { s.putPool(2, "True", 2) }
		s.Expect(s.await(pool, ready)).To(Succeed())
	})
}

func TestRejectsATransitionThatALaterEditOutdated(t *testing.T) {
	scripted(t, func(s *script) {
		s.putPool(1, "False", 1)
		_, edit := s.putPool(2, "False", 1)
		s.putPool(2, "True", 2)
		pool, _ := s.putPool(3, "True", 2)
		s.Expect(s.await(pool, ready.After(edit))).To(MatchError(reconcile.ErrStale))
	})
}

func TestRejectsReadyThatNeverTransitioned(t *testing.T) {
	scripted(t, func(s *script) {
		s.putPool(1, "True", 1)
		_, edit := s.putPool(2, "True", 1)
		pool, _ := s.putPool(2, "True", 2)
		// A newer lastTransitionTime is only a claim. The history shows no change of value.
		pool.Status.Conditions[0].LastTransitionTime = metav1.NewTime(edit.Time.Add(time.Hour))
		s.Put(pool)
		s.Expect(s.await(pool, ready)).To(Succeed())
		s.Expect(s.await(pool, ready.After(edit))).To(MatchError(reconcile.ErrNoTransition))

		s.future = func() {
			s.putPool(2, "Unknown", 2)
			s.putPool(2, "True", 2)
		}
		s.Expect(s.await(pool, ready.After(edit))).To(Succeed())
	})
}

func TestRejectsAnObjectStuckOnAFinalizer(t *testing.T) {
	scripted(t, func(s *script) {
		claim := &karpv1.NodeClaim{ObjectMeta: historytest.Meta("claim")}
		claim.Finalizers, claim.DeletionTimestamp = []string{karpv1.TerminationFinalizer}, new(metav1.Now())
		s.Put(claim)
		s.Expect(s.await(claim, reconcile.Deleting())).To(Succeed())
		err := s.await(claim, reconcile.Deleted())
		s.Expect(err).To(MatchError(reconcile.ErrHeldByFinalizer))
		s.Expect(err).To(beFailure(karpv1.TerminationFinalizer))

		s.future = func() { s.Remove(claim) }
		s.Expect(s.await(claim, reconcile.Deleted())).To(Succeed())
	})
}

func TestReportsAKindWithNoObservedGeneration(t *testing.T) {
	scripted(t, func(s *script) {
		node := &corev1.Node{ObjectMeta: historytest.Meta("node")}
		node.Generation = 0
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		s.Put(node)
		start := time.Now()
		s.Expect(s.await(node, ready)).To(MatchError(reconcile.ErrNoObservedGeneration))
		s.Expect(s.await(node, reconcile.StatusThat("to be fine", func(*corev1.Node) error { return nil }))).To(MatchError(reconcile.ErrNoObservedGeneration))
		s.Expect(time.Since(start)).To(BeZero(), "waiting cannot help")
		s.Expect(s.await(node, ready.WithoutGeneration())).To(Succeed())

		pool, _ := s.putPool(1, "True", 0)
		s.Expect(s.await(pool, ready)).To(MatchError(reconcile.ErrNoObservedGeneration))

		// Karpenter 1.0 has generations, and reports none. That excuses only its own kinds.
		for _, releases := range [][2]string{{"", "v1.0.8"}, {"v1.0.8", "v1.15.2"}} {
			s.History.UpgradedFrom, s.History.Release = releases[0], releases[1]
			s.Expect(s.await(pool, ready)).To(Succeed())
			s.Expect(s.await(pool, ready.WithGeneration())).To(MatchError(reconcile.ErrNoObservedGeneration))
			s.Expect(s.await(node, ready)).To(MatchError(reconcile.ErrNoObservedGeneration))
		}
	})
}

func TestReadsObservedGenerationFromTheStatus(t *testing.T) {
	scripted(t, func(s *script) {
		deployment := &appsv1.Deployment{ObjectMeta: historytest.Meta("app")}
		deployment.Generation, deployment.Status.ObservedGeneration = 2, 1
		deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
		s.Put(deployment)
		s.Expect(s.await(deployment, reconcile.True("Available"))).To(MatchError(reconcile.ErrStale))
		deployment.Status.ObservedGeneration = 2
		s.Put(deployment)
		s.Expect(s.await(deployment, reconcile.True("Available"))).To(Succeed())

		pdb := &policyv1.PodDisruptionBudget{ObjectMeta: historytest.Meta("pdb")}
		s.Put(pdb)
		s.Expect(s.await(pdb, reconcile.DisruptionsAllowed(0))).To(beFailure("0 of 0 pods"), "an empty status allows 0 too")
		pdb.Generation, pdb.Status.ObservedGeneration, pdb.Status.ExpectedPods = 2, 1, 1
		s.Put(pdb)
		s.Expect(s.await(pdb, reconcile.DisruptionsAllowed(0))).To(MatchError(reconcile.ErrStale))
	})
}

func TestThePastCountsOnlyAfterAMark(t *testing.T) {
	scripted(t, func(s *script) {
		_, created := s.putPool(1, "False", 1)
		s.putPool(1, "True", 1)
		pool, _ := s.putPool(1, "False", 1)
		s.Expect(s.await(pool, ready)).To(beFailure("after 2m0s, it has Ready=False"))
		s.Expect(s.await(pool, ready.After(created))).To(Succeed())
		s.Expect(reconcile.Check(s.t.Context(), s, history.RefOf(pool), ready.After(created))).To(beFailure("it has Ready=False"))
	})
}

func TestNoBriefVersionIsMissed(t *testing.T) {
	scripted(t, func(s *script) {
		pool, _ := s.putPool(1, "False", 1)
		s.future = func() {
			s.putPool(1, "True", 1)
			s.putPool(1, "False", 1)
		}
		s.Expect(reconcile.Await(s.t.Context(), s, history.RefOf(pool), ready)).To(HaveField("Version", uint64(2)))
	})
}

func TestConditionsMustHoldTogether(t *testing.T) {
	scripted(t, func(s *script) {
		pool, _ := s.putPool(1, "True", 1)
		s.future = func() {
			pool.Labels, pool.Status.Conditions[0].Status = map[string]string{"tier": "web"}, "False"
			s.Put(pool)
		}
		s.Expect(s.await(pool, ready, reconcile.HasLabel("tier", "web"))).To(beFailure("Ready=False"))
	})
}

func TestAnObjectThatIsGoneMeetsNothingElse(t *testing.T) {
	scripted(t, func(s *script) {
		pool, _ := s.putPool(1, "True", 1)
		s.Remove(pool)
		release := s.unrelatedChange("other")
		start := time.Now()
		s.Expect(s.await(pool, ready)).To(beFailure("it is gone"))
		s.Expect(s.await(pool, reconcile.Deleted().After(release))).To(MatchError(reconcile.ErrNoTransition))
		s.Expect(time.Since(start)).To(BeZero())
	})
}

func TestJudgesOnlyAHistoryThatHasCaughtUp(t *testing.T) {
	scripted(t, func(s *script) {
		pool, _ := s.putPool(1, "True", 1)
		s.undelivered = func() { s.putPool(2, "True", 1) }
		s.Expect(s.await(pool, ready)).To(MatchError(reconcile.ErrStale))
		s.undelivered = func() { s.Remove(pool) }
		s.Expect(s.never(pool, reconcile.Deleting())).To(beFailure("it did at +3.0s"))
	})
}

func TestAGapIsNoVerdict(t *testing.T) {
	scripted(t, func(s *script) {
		pool, _ := s.putPool(1, "False", 1)
		s.future = func() { s.gap = history.ErrGap }
		for _, err := range []error{s.await(pool, ready), s.never(pool, ready)} {
			s.Expect(err).To(MatchError(history.ErrGap))
			s.Expect(errors.As(err, new(*reconcile.Failure))).To(BeFalse())
		}
	})
}

func TestNeverCoversTheWholeHistory(t *testing.T) {
	scripted(t, func(s *script) {
		s.putPool(1, "False", 1)
		s.putPool(2, "True", 1)
		whileTrue := s.unrelatedChange("first")
		_, endOfTrue := s.putPool(2, "False", 2)
		pool, _ := s.putPool(2, "False", 2)
		afterwards := s.unrelatedChange("second")

		failure, _ := errors.AsType[*reconcile.Failure](s.never(pool, reconcile.Deleting(), ready))
		s.Expect(failure.Breach.Change.Version).To(Equal(uint64(2)), "a stale True is a breach too")
		s.Expect(s.never(pool, ready.After(whileTrue))).To(beFailure("it did"))
		s.Expect(s.never(pool, ready.After(endOfTrue))).To(Succeed())
		s.Expect(s.never(pool, ready.After(afterwards))).To(Succeed())
		s.Expect(reconcile.Ever(s.t.Context(), s, "NodePool", ready)).To(ConsistOf(HaveField("Ref.Name", "pool")))
	})
}

func TestMisuseIsNeitherAPassNorAFailure(t *testing.T) {
	scripted(t, func(s *script) {
		pool, created := s.putPool(1, "True", 1)
		anything := reconcile.InHistory("anything", func(*history.History, history.Ref) error { return nil })
		for name, err := range map[string]error{
			"unknown object":     s.never(&corev1.Pod{ObjectMeta: historytest.Meta("stranger")}, reconcile.Deleting()),
			"wrong kind, never":  s.never(pool, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint)),
			"wrong kind, await":  s.await(pool, reconcile.Untainted(karpv1.DisruptedNoScheduleTaint)),
			"eviction of a pool": s.never(pool, reconcile.EvictionRequested()),
			"no condition":       s.await(pool),
			"zero condition":     s.await(pool, reconcile.Condition{}),
			"never, for a while": s.never(pool, reconcile.Deleting().Within(time.Minute)),
			"two timeouts":       s.await(pool, ready.Within(time.Second), ready.Within(time.Minute)),
			"zero mark":          s.await(pool, ready.After(history.Mark{})),
			"times of a state":   s.await(pool, ready.Times(2)),
			"after of a history": s.await(pool, anything.After(created)),
			"never of a history": s.never(pool, anything),
		} {
			s.Expect(err).To(MatchError(reconcile.ErrMisuse), name)
		}
	})
}
