package suites

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "operator/converges",
	Title:    "A NodeClass, a NodePool and a workload end in running pods, in whatever order they are applied",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		type stack struct {
			// order has a letter for each of NodeClass, NodePool and workload.
			order   string
			pool    *karpv1.NodePool
			app     *appsv1.Deployment
			objects map[byte]client.Object
		}
		var stacks []stack
		for _, order := range []string{"cpw", "cwp", "pcw", "pwc", "wcp", "wpc"} {
			pool := fixtures.NodePool(order, fixtures.NodeClass(order))
			app := fixtures.Deployment(order, fixtures.On(pool))
			stacks = append(stacks, stack{order, pool, app, map[byte]client.Object{'c': fixtures.KWOKNodeClass(order), 'p': pool, 'w': app}})
		}

		for round, which := range []string{"first", "second", "third"} {
			By("applying the " + which + " object of each order")
			for _, stack := range stacks {
				s.Create(ctx, stack.objects[stack.order[round]])
			}
			// Each half-made stack is seen as such before it grows, or the order would not matter.
			for _, stack := range stacks {
				applied := stack.order[:round+1]
				if strings.Contains(applied, "p") && !strings.Contains(applied, "c") {
					s.Await(ctx, stack.pool, reconcile.False("NodeClassReady"))
				}
				if strings.Contains(applied, "w") && applied != stack.order {
					s.AwaitEver[*corev1.Pod](ctx, 1, reconcile.HasLabel(fixtures.AppLabel, stack.app.Name), reconcile.False("PodScheduled"))
				}
			}
		}

		By("seeing every order end the same")
		for _, stack := range stacks {
			s.Await(ctx, stack.pool, reconcile.True("Ready"))
			s.AwaitRunning(ctx, stack.app)
			awaitClaimsWithNodes(ctx, s, stack.pool, 1)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "operator/idempotent",
	Title:    "Applying the same manifests again, or annotating a NodePool outside its template, changes no node",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		poolManifest := fixtures.NodePool("pool")
		appManifest := fixtures.Replicated("app", 2, fixtures.On(poolManifest), fixtures.OnePerNode())
		pool, app := poolManifest.DeepCopy(), appManifest.DeepCopy()
		s.Create(ctx, pool, app)
		settled := s.AwaitAllRunning(ctx, app)
		s.Await(ctx, pool, reconcile.HasAnnotation(karpv1.NodePoolHashAnnotationKey))
		before := s.Latest(ctx, pool)
		hashings, _ := s.ReadMetric(ctx, reconcilesOf("nodepool.hash"))

		By("applying the manifests five more times, and annotating the NodePool")
		var again history.Mark
		for range 5 {
			again = s.Reapply(ctx, poolManifest, appManifest)
		}
		s.Update(ctx, pool, fixtures.Annotate[*karpv1.NodePool]("example.com/note", "touched"))

		By("seeing Karpenter look again, and change nothing")
		s.AwaitMetricAtLeast(ctx, reconcilesOf("nodepool.hash"), hashings+1)
		s.AwaitDisruptionPasses(ctx)
		Expect(s.Latest(ctx, pool).Generation).To(Equal(before.Generation), "the NodePool's generation")
		s.Never(ctx, pool, reconcile.Not(reconcile.Annotated(karpv1.NodePoolHashAnnotationKey, before.Annotations[karpv1.NodePoolHashAnnotationKey])).After(again))
		s.ExpectUntouched(ctx, settled...)
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.True("Drifted"))).To(BeEmpty(), "drifted NodeClaims")
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")
		Expect(s.Ever[*corev1.Node](ctx)).To(HaveLen(2), "all Nodes")

		By("asking for one more replica")
		s.Update(ctx, app, fixtures.Replicas(3))
		s.AwaitAllRunning(ctx, app)
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(3), "all NodeClaims, with the new replica")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "operator/ownership",
	Title:    "A NodePool owns its NodeClaims and a NodeClaim owns its Node, so deleting a NodePool drains and removes its nodes, and nothing else",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.AuditLog},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, other := fixtures.NodePool("pool"), fixtures.NodePool("other")
		app, bystander := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.OnePerNode()), fixtures.Deployment("bystander", fixtures.On(other))
		s.Create(ctx, pool, other, app, bystander)
		owned, spared := s.AwaitAllRunning(ctx, app), s.AwaitRunning(ctx, bystander)

		By("reading the owners")
		ownedBy := func(kind string, owner client.Object) OmegaMatcher {
			return ConsistOf(metav1.OwnerReference{
				APIVersion: "karpenter.sh/v1", Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), BlockOwnerDeletion: new(true),
			})
		}
		for _, machine := range owned {
			Expect(machine.Claim.OwnerReferences).To(ownedBy("NodePool", pool), "the owners of the NodeClaim %s", machine.Claim.Name)
			Expect(machine.Node.OwnerReferences).To(ownedBy("NodeClaim", machine.Claim), "the owners of the Node %s", machine.Node.Name)
		}

		By("deleting the NodePool")
		removal := s.Delete(ctx, pool)
		for _, machine := range owned {
			s.Await(ctx, machine.Pod, reconcile.Evicted().After(removal))
			awaitGoneAfter(ctx, s, machine, removal)
		}
		awaitClaimsWithNodes(ctx, s, pool, 0)
		s.Never(ctx, s.NodeClass(), reconcile.Deleting())
		s.ExpectUntouched(ctx, spared)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "operator/deletion-completes",
	Title:    "A deleted NodeClaim goes, with any Node, whether it was Ready, only registered, or only launched",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.AuditLog},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		type stage struct {
			pool    *karpv1.NodePool
			reached []reconcile.Condition
		}
		slow := fixtures.KWOKNodeClass("slow", fixtures.RegistrationDelay(time.Hour))
		s.Create(ctx, slow)
		stages := []stage{
			{fixtures.NodePool("ready"), []reconcile.Condition{reconcile.True("Ready")}},
			{fixtures.NodePool("registered", fixtures.TemplateStartupTaint()), []reconcile.Condition{reconcile.True("Registered"), reconcile.Unknown("Initialized")}},
			{fixtures.NodePool("launched", fixtures.NodeClass(slow.Name)), []reconcile.Condition{reconcile.True("Launched"), reconcile.Unknown("Registered")}},
		}
		var apps []*appsv1.Deployment
		for _, stage := range stages {
			app := fixtures.Deployment(stage.pool.Name, fixtures.On(stage.pool))
			s.Create(ctx, stage.pool, app)
			apps = append(apps, app)
		}
		var claims []*karpv1.NodeClaim
		for _, stage := range stages {
			claims = append(claims, s.AwaitCount[*karpv1.NodeClaim](ctx, 1, append(stage.reached, reconcile.InPool(stage.pool))...)[0])
		}
		nodes := s.AwaitCount[*corev1.Node](ctx, 2, reconcile.HasFinalizer(karpv1.TerminationFinalizer))

		By("removing the pods, so that no NodeClaim is replaced")
		for _, app := range apps {
			s.Delete(ctx, app)
		}
		s.AwaitCount[*corev1.Pod](ctx, 0)

		By("deleting the NodeClaims")
		var deletions []history.Mark
		for _, claim := range claims {
			s.Expect(ctx, claim, reconcile.HasFinalizer(karpv1.TerminationFinalizer))
			deletions = append(deletions, s.Delete(ctx, claim))
		}
		for i, claim := range claims {
			s.Await(ctx, claim, reconcile.Deleted(), finalizedByKarpenter(deletions[i]))
			if s.On(">=1.6") {
				s.First(ctx, claim, reconcile.True("InstanceTerminating").WithoutGeneration())
			}
		}
		for _, node := range nodes {
			s.Await(ctx, node, reconcile.Deleted())
		}
		Expect(s.Ever[*corev1.Node](ctx)).To(HaveLen(2), "all Nodes")
	},
})

// finalizedByKarpenter wants the last edit of an object, which is the one that removes its finalizer, to be Karpenter's.
func finalizedByKarpenter(deletion history.Mark) reconcile.Condition {
	return reconcile.InHistory("to have its finalizer removed by Karpenter", func(h *history.History, subject history.Ref) error {
		verdict := errors.New("nobody has edited it since its deletion")
		for _, record := range h.Requests(subject) {
			switch request := record.Request; {
			case !record.After(deletion) || request.Verb != "patch" && request.Verb != "update" || request.Subresource != "" || request.Code != http.StatusOK:
			case request.User == history.KarpenterUser:
				verdict = nil
			default:
				verdict = fmt.Errorf("the last to edit it was %s", request.User)
			}
		}
		return verdict
	})
}

// reconcilesOf counts the runs of one of Karpenter's controllers.
func reconcilesOf(controller string) e2e.Metric {
	return e2e.Metric{Name: "controller_runtime_reconcile_total"}.With("controller", controller)
}

// awaitClaimsWithNodes waits until a NodePool has just so many NodeClaims, each Ready with a Node of its own, and no other Node.
// It returns them in the order of the NodeClaims' creation, without pods.
func awaitClaimsWithNodes(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, count int) []e2e.Placement {
	GinkgoHelper()
	claims := s.AwaitCount[*karpv1.NodeClaim](ctx, count, reconcile.InPool(pool), reconcile.True("Ready"), reconcile.Not(reconcile.Deleting()))
	s.AwaitCount[*karpv1.NodeClaim](ctx, count, reconcile.InPool(pool))
	nodes := s.AwaitCount[*corev1.Node](ctx, count, reconcile.InPool(pool))
	machines := make([]e2e.Placement, count)
	for i, claim := range claims {
		machines[i].Claim = claim
		Expect(nodes).To(ContainElement(HaveField("Spec.ProviderID", claim.Status.ProviderID), &machines[i].Node), "the Node of %s", claim.Name)
	}
	return machines
}
