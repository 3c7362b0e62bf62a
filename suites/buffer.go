package suites

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// promptResolution is how soon a buffer follows a change to what it refers to. Unprompted, Karpenter looks every 30 s.
const promptResolution = 15 * time.Second

var _ = e2e.Register(e2e.Spec{
	ID:       "buffer/provisions-spare",
	Title:    "A CapacityBuffer gets spare nodes that suit its pod template, without creating any pod",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.14",
	Gates:    []e2e.Gate{e2e.CapacityBuffer},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		zonalPool, spreadPool := fixtures.NodePool("zonal"), fixtures.NodePool("spread")
		zonal, template := createBuffer(ctx, s, zonalPool, 2, fixtures.Selecting(corev1.LabelTopologyZone, fixtures.ZoneC))
		spread, _ := createBuffer(ctx, s, spreadPool, 3, fixtures.OnePerNode())

		By("seeing both buffers resolved and satisfied")
		s.Await(ctx, zonal, bufferSized(2)...)
		s.Await(ctx, spread, bufferSized(3)...)
		for _, buffer := range []*autoscaling.CapacityBuffer{zonal, spread} {
			s.Await(ctx, buffer, reconcile.True("Provisioning"), reconcile.Reason("Provisioning", "FitsExistingCapacity"))
		}
		s.Expect(ctx, awaitClaimsWithNodes(ctx, s, zonalPool, 1)[0].Node, reconcile.HasLabel(corev1.LabelTopologyZone, fixtures.ZoneC))
		awaitClaimsWithNodes(ctx, s, spreadPool, 3)

		By("editing a template")
		s.Expect(ctx, zonal, bufferFollows(template.Generation))
		next := template.Generation + 1
		edit := s.Update(ctx, template, func(template *corev1.PodTemplate) { fixtures.CPU("200m")(&template.Template) })
		expectInWindow(s.Await(ctx, zonal, bufferFollows(next).After(edit)), edit.Time, promptResolution)
		Expect(s.Ever[*corev1.Pod](ctx)).To(BeEmpty(), "all pods")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "buffer/sizing",
	Title:    "A CapacityBuffer's size is its replicas, or its percentage of a workload rounded up, and its limits cap that",
	Takes:    5 * time.Second,
	Releases: ">=1.14",
	Gates:    []e2e.Gate{e2e.CapacityBuffer},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The size does not depend on nodes, so the pods ask for a NodePool that does not exist.
		app := fixtures.Replicated("app", 5, fixtures.On(fixtures.NodePool("absent")), fixtures.CPU("1"))
		buffer := &autoscaling.CapacityBuffer{ObjectMeta: metav1.ObjectMeta{Name: "buffer"}, Spec: autoscaling.CapacityBufferSpec{
			ScalableRef: &autoscaling.ScalableRef{APIGroup: appsv1.GroupName, Kind: autoscaling.KindDeployment, Name: app.Name},
			Percentage:  new(int32(25)),
		}}
		s.Create(ctx, buffer)
		s.Await(ctx, buffer, reconcile.False("ReadyForProvisioning"), reconcile.Reason("ReadyForProvisioning", "ScalableRefNotFound"))

		By("creating the Deployment with 5 replicas, and scaling it to 9")
		s.Create(ctx, app)
		s.Await(ctx, buffer, bufferSized(2)...)
		scaled := s.Update(ctx, app, fixtures.Replicas(9))
		expectInWindow(s.Await(ctx, buffer, bufferSized(3)...), scaled.Time, promptResolution)

		By("setting replicas in place of the percentage")
		s.Update(ctx, buffer, func(buffer *autoscaling.CapacityBuffer) {
			buffer.Spec.Percentage, buffer.Spec.Replicas = nil, new(int32(7))
		})
		s.Await(ctx, buffer, bufferSized(7)...)

		for _, step := range []struct {
			cpus string
			size int32
		}{{"4500m", 4}, {"6", 6}, {"20", 7}} {
			By("limiting the buffer's CPU to " + step.cpus)
			s.Update(ctx, buffer, func(buffer *autoscaling.CapacityBuffer) {
				buffer.Spec.Limits = autoscaling.Limits{corev1.ResourceCPU: resource.MustParse(step.cpus)}
			})
			s.Await(ctx, buffer, bufferSized(step.size)...)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "buffer/respects-pool-limits",
	Title:    "A CapacityBuffer gets no more than its NodePool's limits allow, and says that it needs more",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.14",
	Gates:    []e2e.Gate{e2e.CapacityBuffer},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Each replica needs a node of 2 CPUs to itself.
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs), fixtures.Limit(corev1.ResourceCPU, "4"))
		buffer, _ := createBuffer(ctx, s, pool, 3, fixtures.CPU("1500m"))

		By("seeing Karpenter launch two nodes, and then decline a third")
		s.Await(ctx, buffer, reconcile.False("Provisioning"), reconcile.Reason("Provisioning", "RequiresNewCapacity"),
			reconcile.Message("Provisioning", "0/3 virtual pods required new capacity, 1 failed"))
		s.Never(ctx, buffer, reconcile.True("Provisioning"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "the NodeClaims under the limit")

		By("raising the limit")
		release := s.Update(ctx, pool, fixtures.Limit(corev1.ResourceCPU, "6"))
		s.Await(ctx, buffer, reconcile.True("Provisioning").After(release))
		awaitClaimsWithNodes(ctx, s, pool, 3)
	},
})

// createBuffer creates a NodePool, and a buffer on it with its template. The NodePool
// is Ready first, as Karpenter would otherwise come back to the buffer only after 30 s.
func createBuffer(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, replicas int32, options ...fixtures.PodOption) (*autoscaling.CapacityBuffer, *corev1.PodTemplate) {
	GinkgoHelper()
	createPoolsUntilReady(ctx, s, pool)
	named := metav1.ObjectMeta{Name: pool.Name}
	template := &corev1.PodTemplate{ObjectMeta: named, Template: fixtures.Deployment(pool.Name, append(options, fixtures.On(pool))...).Spec.Template}
	buffer := &autoscaling.CapacityBuffer{
		ObjectMeta: named,
		Spec:       autoscaling.CapacityBufferSpec{PodTemplateRef: &autoscaling.LocalObjectRef{Name: template.Name}, Replicas: &replicas},
	}
	s.Create(ctx, template, buffer)
	return buffer, template
}

// bufferSized wants a buffer to be resolved, at its current generation, to this size.
func bufferSized(replicas int32) []reconcile.Condition {
	return []reconcile.Condition{
		reconcile.True("ReadyForProvisioning"), reconcile.Reason("ReadyForProvisioning", "Resolved"),
		bufferReports("replicas", replicas, func(status autoscaling.CapacityBufferStatus) *int32 { return status.Replicas }),
	}
}

func bufferFollows(generation int64) reconcile.Condition {
	return bufferReports("podTemplateGeneration", generation, func(status autoscaling.CapacityBufferStatus) *int64 { return status.PodTemplateGeneration })
}

func bufferReports[N int32 | int64](field string, want N, read func(autoscaling.CapacityBufferStatus) *N) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to have status.%s %d", field, want), func(buffer *autoscaling.CapacityBuffer) error {
		if got := read(buffer.Status); got == nil {
			return errors.New("it has none")
		} else if *got != want {
			return fmt.Errorf("it has %d", *got)
		}
		return nil
	})
}

var _ = e2e.Register(e2e.Spec{
	ID:       "buffer/anti-affinity",
	Title:    "A CapacityBuffer whose pods must be apart gets a node for each, once its pod template exists",
	Takes:    35 * time.Second,
	Releases: ">=1.14",
	Gates:    []e2e.Gate{e2e.CapacityBuffer},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		named := metav1.ObjectMeta{Name: "apart"}
		buffer := &autoscaling.CapacityBuffer{ObjectMeta: named, Spec: autoscaling.CapacityBufferSpec{PodTemplateRef: &autoscaling.LocalObjectRef{Name: named.Name}, Replicas: new(int32(3))}}
		createPoolsUntilReady(ctx, s, pool)
		s.Create(ctx, buffer)
		s.Await(ctx, buffer, reconcile.False("ReadyForProvisioning"), reconcile.Reason("ReadyForProvisioning", "PodTemplateNotFound"))

		By("creating the template")
		app := fixtures.Replicated(named.Name, 3, fixtures.On(pool), fixtures.OnePerNode())
		s.Create(ctx, &corev1.PodTemplate{ObjectMeta: named, Template: app.Spec.Template})
		s.AwaitCount[*karpv1.NodeClaim](ctx, 3, reconcile.True("Ready"))
		s.Await(ctx, buffer, reconcile.True("Provisioning"))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(3), "the NodeClaims of the buffer")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "buffer/unusual-templates",
	Title:    "A CapacityBuffer of no replicas gets no node, a limit on what its pods do not request caps nothing, and their volume claims are left out",
	Takes:    65 * time.Second,
	Releases: ">=1.14",
	Gates:    []e2e.Gate{e2e.CapacityBuffer},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		buffer, _ := createBuffer(ctx, s, pool, 0, fixtures.OnePerNode(), fixtures.Mounting(fixtures.VolumeClaim("absent", "")))
		s.Await(ctx, buffer, bufferSized(0)...)
		awaitLaterPodServed(ctx, s)
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims of an empty buffer")

		By("asking for two, within a limit of no GPUs")
		s.Update(ctx, buffer, func(buffer *autoscaling.CapacityBuffer) {
			buffer.Spec.Replicas, buffer.Spec.Limits = new(int32(2)), autoscaling.Limits{"nvidia.com/gpu": resource.MustParse("0")}
		})
		s.Await(ctx, buffer, bufferSized(2)...)
		s.AwaitCount[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(pool), reconcile.True("Ready"))
	},
})
