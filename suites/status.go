package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "status/observed-generation",
	Title: "Each of a NodePool's conditions says which generation it is about",
	Smoke: true,
	Takes: 5 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "1.0", Behaviour: "No condition has an observedGeneration, so a stale status looks like a current one"},
	},
	Needs:    []e2e.Capability{e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		distrust := reconcile.ErrStale
		if s.On("1.0") {
			distrust = reconcile.ErrNoObservedGeneration
		}
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.True("Ready"))
		class := pool.Spec.Template.Spec.NodeClassRef.Name

		By("breaking the NodePool while Karpenter is stopped")
		s.StopKarpenter(ctx)
		s.Update(ctx, pool, fixtures.NodeClass("missing"))
		s.Expect(ctx, pool, reconcile.True("Ready").WithoutGeneration())
		Expect(s.Check(ctx, pool, reconcile.True("Ready").WithGeneration())).To(MatchError(distrust), "the poller's verdict on the old Ready=True")

		By("starting Karpenter")
		start := s.StartKarpenter(ctx)
		s.Await(ctx, pool, reconcile.False("NodeClassReady").After(start), reconcile.False("Ready").After(start))

		By("fixing the NodePool")
		fix := s.Update(ctx, pool, fixtures.NodeClass(class))
		s.Await(ctx, pool, reconcile.True("NodeClassReady").After(fix), reconcile.True("Ready").After(fix))
		s.Await(ctx, pool, reconcile.True("ValidationSucceeded"))
		if s.On(">=1.4") {
			s.Await(ctx, pool, reconcile.Unknown("NodeRegistrationHealthy"))
		}
		s.Never(ctx, pool, reconcile.HasStatusGeneration())
		if s.On("1.0") {
			Expect(conditionsEverOf(ctx, s, pool)).To(HaveEach(HaveField("ObservedGeneration", BeZero())))
		}
	},
})

// Each of the specs below checks one eventful history against a rule about conditions. An empty history
// would keep every rule, so each also shows that this one has what its rule is about.

var _ = e2e.Register(e2e.Spec{
	ID:    "status/known-condition-types",
	Title: "NodePools and NodeClaims have only the release's known types of condition, each of them once, and settled ones have all that Ready depends on",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{
		{Releases: "<=1.3", Behaviour: "A NodePool has no NodeRegistrationHealthy."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		fixture := setUpStatusFixture(ctx, s)
		expectNoViolation(ctx, s, invariant.KnownTypes)

		By("seeing the types of a settled NodePool and NodeClaim")
		s.Await(ctx, fixture.pool, reconcile.True("ValidationSucceeded"), reconcile.True("NodeClassReady"), reconcile.True("Ready"))
		if s.On(">=1.4") {
			s.Await(ctx, fixture.pool, reconcile.HasCondition("NodeRegistrationHealthy"))
		} else {
			s.Never(ctx, fixture.pool, reconcile.HasCondition("NodeRegistrationHealthy"))
		}
		s.First(ctx, fixture.claim, reconcile.True("Launched"), reconcile.True("Registered"), reconcile.True("Initialized"), reconcile.True("Ready"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "status/false-has-reason",
	Title:    "Every condition of a NodePool or NodeClaim that is False or Unknown has a reason and a message",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		fixture := setUpStatusFixture(ctx, s)
		expectNoViolation(ctx, s, invariant.Explained)

		By("seeing that some were")
		s.First(ctx, fixture.invalid, reconcile.False("ValidationSucceeded"), reconcile.False("Ready"))
		s.First(ctx, fixture.unready, reconcile.False("NodeClassReady"), reconcile.False("Ready"))
		s.First(ctx, fixture.claim, reconcile.Unknown("Initialized"))
		// The rule excuses an empty message that a NodeClass supplied, and this NodeClass's was not empty.
		Expect(conditionsEverOf(ctx, s, fixture.unready)).NotTo(ContainElement(And(HaveField("Status", metav1.ConditionFalse), HaveField("Message", ""))))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "status/reasons-enumerated",
	Title:    "A condition's reason is one word from a fixed list, or comes from the provider or NodeClass, and free text goes in its message",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		fixture := setUpStatusFixture(ctx, s)
		expectNoViolation(ctx, s, invariant.EnumeratedReasons)
		Expect(conditionsEverOf(ctx, s, fixture.pool, fixture.unready, fixture.invalid, fixture.claim)).To(HaveEach(HaveField("Reason", MatchRegexp(`^[A-Z][A-Za-z]*$`))))

		By("seeing reasons of each kind, and the details in messages")
		s.First(ctx, fixture.invalid, reconcile.Reason("ValidationSucceeded", "NodePoolValidationFailed"), reconcile.Message("ValidationSucceeded", fixtures.StartupTaint().Key))
		s.First(ctx, fixture.invalid, reconcile.Reason("Ready", "UnhealthyDependents"), reconcile.Message("Ready", "ValidationSucceeded"))
		s.First(ctx, fixture.unready, reconcile.Reason("NodeClassReady", firstClassFault))
		s.First(ctx, fixture.claim, reconcile.Reason("Initialized", "StartupTaintsExist"), reconcile.Message("Initialized", fixtures.StartupTaint().Key))
		s.First(ctx, fixture.claim, reconcile.Reason("Drifted", "NodePoolDrifted"))

		By("seeing Karpenter give its own reason for a NodeClass that cannot tell whether it is ready")
		doubt := s.UpdateStatus(ctx, fixture.class, func(class *v1alpha1.KWOKNodeClass) { class.Status.Conditions[0].Status = metav1.ConditionUnknown })
		s.Await(ctx, fixture.unready, reconcile.False("NodeClassReady").After(doubt), reconcile.Reason("NodeClassReady", "NodeClassReadinessUnknown"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "status/no-contradiction",
	Title: "Conditions never contradict each other: Ready needs all that it depends on, a NodeClaim's stages come in order, and only a deleted NodeClaim drains",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{
		{Releases: "<=1.5", Behaviour: "There is no Drained or VolumesDetached to be in order."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		fixture := setUpStatusFixture(ctx, s)
		expectNoViolation(ctx, s, invariant.NoContradiction)

		By("seeing that each NodePool lacked just one thing")
		s.First(ctx, fixture.invalid, reconcile.False("ValidationSucceeded"), reconcile.True("NodeClassReady"), reconcile.False("Ready"))
		s.First(ctx, fixture.unready, reconcile.True("ValidationSucceeded"), reconcile.False("NodeClassReady"), reconcile.False("Ready"))

		By("seeing that the NodeClaim went through every stage")
		stages := []string{"Launched", "Registered", "Initialized", "Ready", "Drifted"}
		if s.On(">=1.6") {
			stages = append(stages, "Drained", "VolumesDetached", "InstanceTerminating")
		}
		var reached []history.Mark
		for _, stage := range stages {
			reached = append(reached, s.First(ctx, fixture.claim, reconcile.True(stage).WithoutGeneration()))
		}
		s.ExpectOrder(reached...)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "status/transition-time-monotonic",
	Title: "A condition's lastTransitionTime never goes back, and moves only when its status does",
	Takes: 15 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "1.0", Behaviour: "A new reason or message moves it too"},
	},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		fixture := setUpStatusFixture(ctx, s)
		expectNoViolation(ctx, s, invariant.Monotonic)

		timeOf := func(pool *karpv1.NodePool, conditionType, reason string) (first, last time.Time) {
			seen := slices.DeleteFunc(conditionsEverOf(ctx, s, pool), func(c metav1.Condition) bool { return c.Type != conditionType || c.Reason != reason })
			Expect(seen).NotTo(BeEmpty(), "%s conditions of %s with the reason %s", conditionType, pool.Name, reason)
			return seen[0].LastTransitionTime.Time, seen[len(seen)-1].LastTransitionTime.Time
		}

		By("seeing that a new status moved the time")
		_, broken := timeOf(fixture.unready, "NodeClassReady", firstClassFault)
		_, fixed := timeOf(fixture.unready, "NodeClassReady", "NodeClassReady")
		Expect(fixed).To(BeTemporally(">", broken), "the time at which NodeClassReady turned True")

		By("seeing what a new reason did")
		reworded, _ := timeOf(fixture.unready, "NodeClassReady", secondClassFault)
		if s.On("1.0") {
			Expect(reworded).To(BeTemporally(">", broken), "the time of NodeClassReady=False with its second reason")
		} else {
			Expect(reworded).To(BeTemporally("==", broken), "the time of NodeClassReady=False with its second reason")
		}

		if s.On("1.0") {
			return // nothing there tells which generation a condition is about
		}
		By("seeing that a new generation did not")
		s.Await(ctx, fixture.pool, reconcile.True("ValidationSucceeded"))
		before, after := timeOf(fixture.pool, "ValidationSucceeded", "ValidationSucceeded")
		Expect(after).To(BeTemporally("==", before), "the time of ValidationSucceeded=True after the NodePool's edit")
	},
})

// The reasons for which the fixture's NodeClass is not ready.
const (
	firstClassFault  = "ImageMissing"
	secondClassFault = "SubnetMissing"
)

type statusFixture struct {
	pool, unready, invalid *karpv1.NodePool
	claim                  *karpv1.NodeClaim
	class                  *v1alpha1.KWOKNodeClass
}

// setUpStatusFixture makes a history with an invalid NodePool, an unready NodeClass, and a NodeClaim that launches, drifts and is deleted.
func setUpStatusFixture(ctx context.Context, s *e2e.Scenario) statusFixture {
	By("creating a NodePool with a duplicate taint, and one whose NodeClass is not ready")
	class := fixtures.KWOKNodeClass("unready")
	s.Create(ctx, class)
	s.UpdateStatus(ctx, class, fixtures.ClassUnready(firstClassFault))
	fixture := statusFixture{
		class: class,
		// The budget keeps the NodeClaim while it is drifted.
		pool:    fixtures.NodePool("pool", fixtures.Budget("0"), fixtures.TemplateStartupTaint()),
		unready: fixtures.NodePool("unready", fixtures.NodeClass(class.Name)),
		invalid: fixtures.NodePool("invalid", fixtures.TemplateTaint(fixtures.StartupTaint()), fixtures.TemplateStartupTaint()),
	}
	s.Create(ctx, fixture.invalid, fixture.unready, fixture.pool)
	s.Await(ctx, fixture.invalid, reconcile.False("Ready"))
	s.Await(ctx, fixture.unready, reconcile.Reason("NodeClassReady", firstClassFault))

	By("launching a node, and briefly keeping it from initializing")
	pod := fixtures.Pod("pod", fixtures.On(fixture.pool))
	fixture.claim = s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pod))
	s.Update(ctx, awaitBlockedByStartupTaint(ctx, s, fixture.claim), fixtures.RemoveStartupTaint())
	s.AwaitRunning(ctx, pod)

	By("drifting it, and deleting it")
	driftAndAwait(ctx, s, fixture.pool, fixture.claim)
	s.Delete(ctx, fixture.claim)
	s.Await(ctx, fixture.claim, reconcile.Deleted())

	// The pod's grace period has passed by now, so these changes fall in a later second than the first fault.
	By("giving the NodeClass another fault, and then fixing it")
	s.UpdateStatus(ctx, class, fixtures.ClassUnready(secondClassFault))
	s.Await(ctx, fixture.unready, reconcile.Reason("NodeClassReady", secondClassFault))
	s.Await(ctx, fixture.unready, reconcile.True("Ready").After(s.UpdateStatus(ctx, class, fixtures.ClassReady())))
	return fixture
}

func expectNoViolation(ctx context.Context, s *e2e.Scenario, rule string) {
	GinkgoHelper()
	By("checking the history against the rule " + rule)
	s.Expect(ctx, s.NodeClass(), reconcile.InHistory("to be in a history that keeps the rule "+rule, func(h *history.History, _ history.Ref) error {
		if broken := invariant.CheckOnly(h, rule); len(broken) > 0 {
			return fmt.Errorf("it wants %s, and %s", broken[0].Expected, broken[0].Observed)
		}
		return nil
	}))
}

// conditionsEverOf returns the conditions of every version of each object, oldest first, without repeats.
func conditionsEverOf(ctx context.Context, s *e2e.Scenario, objects ...client.Object) (conditions []metav1.Condition) {
	GinkgoHelper()
	for _, object := range objects {
		s.Expect(ctx, object, reconcile.InHistory("to be readable", func(h *history.History, ref history.Ref) error {
			for _, version := range h.Versions(ref) {
				for _, condition := range version.Change.Common().Status.Conditions {
					if !slices.Contains(conditions, condition) {
						conditions = append(conditions, condition)
					}
				}
			}
			return nil
		}))
	}
	return conditions
}
