package suites

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "gpu/quota",
	Title:    "A pod beyond its namespace's GPU quota is refused by the API server, so no node is launched for it",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.GPUs},
	Caveat:   gpuCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const requested = corev1.DefaultResourceRequestsPrefix + gpu.Resource
		each := s.GPU().GPUs
		uses := func(count int64) reconcile.Condition {
			return reconcile.That(fmt.Sprintf("to count %d GPUs as used", count), func(quota *corev1.ResourceQuota) error {
				switch used, counted := quota.Status.Used[requested]; {
				case !counted:
					return errors.New("its status has no count")
				case used.Value() != count:
					return fmt.Errorf("it counts %s", &used)
				}
				return nil
			})
		}
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "gpus"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{requested: resource.MustParse(fmt.Sprint(2 * each))}},
		}
		s.Create(ctx, quota)
		s.Await(ctx, quota, uses(0))
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(s.GPU().Name))
		createPoolsUntilReady(ctx, s, pool)
		pod := func(name string) *corev1.Pod { return fixtures.Pod(name, fixtures.On(pool), fixtures.GPUs(each)) }

		By("creating three pods that each take a node's GPUs")
		first, second := pod("first"), pod("second")
		s.Create(ctx, first, second)
		refusal := s.TryCreate(ctx, pod("third"))
		Expect(refusal).To(MatchError(ContainSubstring("exceeded quota")), "the answer to the third pod")
		Expect(apierrors.ReasonForError(refusal)).To(Equal(metav1.StatusReasonForbidden), "the answer to the third pod")
		s.AwaitRunning(ctx, first)
		s.AwaitRunning(ctx, second)
		s.Expect(ctx, quota, uses(2*each))

		By("deleting one")
		release := s.Delete(ctx, first)
		s.Await(ctx, quota, uses(each).After(release))
		s.Await(ctx, first, reconcile.Deleted())

		By("seeing Karpenter serve a pod that needs no GPU, and nothing more")
		runOneAppOn(ctx, s, fixtures.NodePool("control"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool))).To(HaveLen(2), "the GPU NodePool's NodeClaims")

		By("creating the third pod again")
		third := pod("third")
		Expect(s.TryCreate(ctx, third)).To(Succeed(), "the answer to the third pod")
		s.AwaitRunning(ctx, third)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "gpu/only-when-asked",
	Title:    "A NodePool that allows a GPU type launches it only for a pod that asks for GPUs, and the node advertises as many as the provider promised",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.GPUs},
	Caveat:   gpuCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(s.Small().Name, s.GPU().Name))
		_, web := runApp(ctx, s, pool)
		s.Expect(ctx, web.Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, s.Small().Name))

		By("running a pod that needs all the GPUs of a node")
		training := createAndAwait(ctx, s, fixtures.Deployment("training", fixtures.On(pool), fixtures.GPUs(s.GPU().GPUs)))
		s.Expect(ctx, training.Claim, reconcile.PinnedTo(corev1.LabelInstanceTypeStable, s.GPU().Name))
		s.Expect(ctx, training.Node, reconcile.Advertises(gpu.Resource, s.GPU().GPUs))
		s.Await(ctx, pool, reconcile.That("to count the node's GPUs in status.resources", func(pool *karpv1.NodePool) error {
			if counted := pool.Status.Resources[gpu.Resource]; counted.Value() != s.GPU().GPUs {
				return fmt.Errorf("it counts %s", &counted)
			}
			return nil
		}))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "gpu/waits-for-device-plugin",
	Title:    "A GPU node is not initialized until it advertises its GPUs, and pods wait for it without getting another",
	Takes:    5 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Caveat:   gpuCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Steer(ctx, cloud.WithholdDevicePlugin())
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(gpu.TypeWith2))
		first, second := fixtures.Pod("first", fixtures.On(pool), fixtures.GPUs(1)), fixtures.Pod("second", fixtures.On(pool), fixtures.GPUs(1))

		By("launching a node that registers without its GPUs")
		start := s.Create(ctx, pool, first)
		claim, node := s.AwaitNew[*karpv1.NodeClaim](ctx, start), s.AwaitNew[*corev1.Node](ctx, start)
		s.Await(ctx, claim, reconcile.Unknown("Initialized"), reconcile.Reason("Initialized", "ResourceNotRegistered"))
		s.Expect(ctx, node, reconcile.Advertises(gpu.Resource, 0))

		By("seeing Karpenter count on those GPUs for a second pod")
		s.Create(ctx, second)
		s.Await(ctx, second, reconcile.Event("Nominated", "nodeclaim/"+claim.Name))
		s.Never(ctx, node, reconcile.HasLabel(karpv1.NodeInitializedLabelKey, "true"))

		By("advertising the GPUs")
		release := s.UpdateStatus(ctx, node, fixtures.AdvertiseGPUs(2))
		s.Await(ctx, claim, reconcile.True("Initialized").After(release))
		s.AwaitRunning(ctx, first)
		s.AwaitRunning(ctx, second)
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")

		By("launching a node for a pod that asks for zero GPUs, which leaves it nothing to wait for")
		_, idle := runOneAppOn(ctx, s, fixtures.NodePool("idle", fixtures.InstanceTypes(gpu.TypeWith2)), fixtures.GPUs(0))
		s.Expect(ctx, idle.Node, reconcile.Advertises(gpu.Resource, 0))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "gpu/hidden-never-times-out",
	Title:    "A node that does not advertise its GPUs is kept, even after a day and with no pod waiting for it, and is removed as empty only once it has initialized",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl},
	Caveat:   "The day is simulated by backdating the NodeClaim's conditions, and only an hour really passes, or none on the real clock. A longer limit that counted from its creation would not show.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const day = 24 * time.Hour
		s.Steer(ctx, cloud.WithholdDevicePlugin())
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(gpu.TypeWith1), fixtures.ConsolidateAfter(0))
		pod := fixtures.Pod("training", fixtures.On(pool), fixtures.GPUs(1))
		launch := s.Create(ctx, pool, pod)
		claim, node := s.AwaitNew[*karpv1.NodeClaim](ctx, launch), s.AwaitNew[*corev1.Node](ctx, launch)
		s.Await(ctx, claim, reconcile.True("Registered"), reconcile.Reason("Initialized", "ResourceNotRegistered"))

		By("deleting the pod, and letting a day pass")
		s.StopKarpenter(ctx)
		s.Delete(ctx, pod)
		s.UpdateStatus(ctx, claim, fixtures.Backdate("Launched", day), fixtures.Backdate("Registered", day), fixtures.Backdate("Initialized", day), fixtures.Backdate("Ready", day))
		start := s.StartKarpenter(ctx)
		if s.OnVirtualClock() {
			s.Advance(ctx, time.Hour)
		}

		By("seeing Karpenter look at the NodeClaim, and keep it")
		s.AwaitMetricAtLeast(ctx, reconcilesOf("nodeclaim.lifecycle"), 1)
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, claim, reconcile.Deleting())
		s.Await(ctx, claim, reconcile.Event("DisruptionBlocked", "isn't initialized").After(start))

		By("advertising the GPU")
		s.Update(ctx, node, fixtures.ForbidDisruption)
		release := s.UpdateStatus(ctx, node, fixtures.AdvertiseGPUs(1))
		s.Await(ctx, claim, reconcile.True("Initialized").After(release), reconcile.True("Consolidatable"))
		startConsolidating(ctx, s, e2e.Placement{Node: node})
		s.Await(ctx, claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "gpu/dedicated-pool",
	Title:    "A tainted GPU NodePool keeps out pods that do not tolerate it, and its node is removed as empty once its Job has succeeded",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Caveat:   gpuCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		taint := corev1.Taint{Key: string(gpu.Resource), Effect: corev1.TaintEffectNoSchedule}
		// The weight would draw the other pod here too, but for the taint.
		gpus := fixtures.NodePool("gpus", fixtures.InstanceTypes(gpu.TypeWith1), fixtures.TemplateTaint(taint), fixtures.Weight(50), fixtures.ConsolidateAfter(0))
		general := fixtures.NodePool("general", fixtures.InstanceTypes(fixtures.TypeWith2CPUs), fixtures.ConsolidateAfter(0))
		createPoolsUntilReady(ctx, s, gpus, general)

		By("running a GPU Job and an ordinary pod")
		job, app := fixtures.Job("training", fixtures.GPUs(1), fixtures.Tolerating(taint)), fixtures.Deployment("web")
		s.Create(ctx, job, app)
		training, web := s.AwaitRunning(ctx, job), s.AwaitRunning(ctx, app)
		s.Expect(ctx, training.Node, reconcile.InPool(gpus))
		s.Expect(ctx, web.Node, reconcile.InPool(general))

		By("letting the Job succeed")
		done := s.Update(ctx, training.Pod, fixtures.Exit(0))
		s.Await(ctx, training.Pod, reconcile.InPhase(corev1.PodSucceeded))
		s.Await(ctx, training.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty).After(done))
		s.Await(ctx, training.Node, reconcile.Deleted())
		s.ExpectUntouched(ctx, web)
	},
})
