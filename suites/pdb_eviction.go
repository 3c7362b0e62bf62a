package suites

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/eviction-spends-allowance",
	Title:    "An eviction uses up a PDB's allowance, and the next is refused until the evicted pod's successor is Ready",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const replicas, grace = 5, 4 * time.Second
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith4CPUs))
		s.Create(ctx, pool)
		for _, form := range []struct {
			name   string
			option fixtures.PDBOption
		}{
			{"min-available", fixtures.MinAvailable("4")},
			{"max-unavailable", fixtures.MaxUnavailable("1")},
			{"percentage", fixtures.MinAvailable("80%")},
		} {
			By(form.name + ": making five pods Ready")
			app := fixtures.Replicated(form.name, replicas, fixtures.On(pool), fixtures.StartUnready(), fixtures.GracePeriod(grace))
			pdb := fixtures.PDB(app, form.option)
			s.Create(ctx, pdb, app)
			awaitUnready := func(count int) []*corev1.Pod {
				return s.AwaitCount[*corev1.Pod](ctx, count, reconcile.HasLabel(fixtures.AppLabel, app.Name), reconcile.Not(reconcile.Deleting()), reconcile.False("Ready"))
			}
			pods := awaitUnready(replicas)
			for _, pod := range pods {
				s.Update(ctx, pod, fixtures.PodReady(true))
			}
			s.Await(ctx, pdb, healthyPods(replicas, 4))
			Expect(s.Latest(ctx, pdb).Status).To(And(HaveField("ExpectedPods", int32(replicas)), HaveField("DisruptionsAllowed", int32(1))))

			By(form.name + ": evicting one")
			s.Evict(ctx, pods[0])
			s.First(ctx, pods[0], disruptionTargetFor("EvictionByEvictionAPI"), givenGrace(grace, grace))
			s.Await(ctx, pdb, healthyPods(4, 4), reconcile.DisruptionsAllowed(0))

			By(form.name + ": trying to evict another")
			successor := awaitUnready(1)[0]
			expectRefusalByPDB(s.TryEvict(ctx, pods[1]))
			s.Never(ctx, pods[1], reconcile.Deleting())

			By(form.name + ": making the successor Ready, and trying again")
			release := s.Update(ctx, successor, fixtures.PodReady(true))
			s.Await(ctx, pdb, reconcile.DisruptionsAllowed(1).After(release))
			Expect(s.TryEvict(ctx, pods[1])).To(Succeed(), "the second eviction")
			s.Expect(ctx, pods[1], reconcile.Deleting())
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/dry-run",
	Title:    "A dry-run eviction gets the answer that a real one would, and changes neither the pod nor its PDB's allowance",
	Takes:    10 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		_, pdb, running := runAppUnderPDB(ctx, s, fixtures.NodePool("pool"), fixtures.MinAvailable("1"))
		pod := running.Pod

		By("asking at an allowance of 0")
		s.Await(ctx, pdb, healthyPods(1, 1), reconcile.DisruptionsAllowed(0))
		expectRefusalByPDB(s.DryRunEvict(ctx, pod))

		By("asking at an allowance of 1")
		edit := s.Update(ctx, pdb, fixtures.MinAvailable("0"))
		opened := s.Await(ctx, pdb, reconcile.DisruptionsAllowed(1).After(edit))
		Expect(s.DryRunEvict(ctx, pod)).To(Succeed(), "the dry run")
		s.Never(ctx, pod, reconcile.Deleting(), reconcile.HasCondition(string(corev1.DisruptionTarget)))
		s.Never(ctx, pdb, reconcile.DisruptionsAllowed(0).After(opened))

		By("evicting the pod")
		eviction := s.Evict(ctx, pod)
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0).After(opened))
		s.Await(ctx, pod, reconcile.Deleted().After(eviction))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/min-and-max-exclusive",
	Title:    "A PDB may set minAvailable or maxUnavailable, but not both",
	Takes:    5 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		create := func(app string, options ...fixtures.PDBOption) error {
			return s.TryCreate(ctx, fixtures.PDB(fixtures.Deployment(app), options...))
		}
		minAvailable, maxUnavailable := fixtures.MinAvailable("1"), fixtures.MaxUnavailable("1")

		By("setting both")
		expectRefusal(create("both", minAvailable, maxUnavailable), http.StatusUnprocessableEntity, "cannot be both set")

		By("setting each alone")
		Expect(create("min", minAvailable)).To(Succeed(), "a PDB with only minAvailable")
		Expect(create("max", maxUnavailable)).To(Succeed(), "a PDB with only maxUnavailable")
	},
})

// expectRefusal asserts that the API server refused a request with this code, and this text in its message.
func expectRefusal(answer error, code int32, text string) {
	GinkgoHelper()
	refusal, refused := errors.AsType[*apierrors.StatusError](answer)
	if !refused {
		Fail(fmt.Sprintf("the API server granted a request that it was to refuse with %d and %q", code, text))
	}
	Expect(refusal.Status().Code).To(Equal(code), "the code of the refusal %q", refusal)
	Expect(refusal.Status().Message).To(ContainSubstring(text), "the message of the refusal")
}

func expectRefusalByPDB(answer error) {
	GinkgoHelper()
	expectRefusal(answer, http.StatusTooManyRequests, "disruption budget")
	Expect(apierrors.HasStatusCause(answer, policyv1.DisruptionBudgetCause)).To(BeTrue(), "that the refusal has the cause DisruptionBudget")
}
