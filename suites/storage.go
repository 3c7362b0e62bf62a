package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// storageClass waits for a pod's node, and provisions only in these zones if any are given.
func storageClass(name string, zones ...string) *storagev1.StorageClass {
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: cloud.CSIDriver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
	for _, zone := range zones {
		in := corev1.TopologySelectorLabelRequirement{Key: corev1.LabelTopologyZone, Values: []string{zone}}
		class.AllowedTopologies = append(class.AllowedTopologies, corev1.TopologySelectorTerm{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{in}})
	}
	return class
}

// provisionVolume does a CSI provisioner's job, once kube-scheduler has chosen a node for a claim's pod.
func provisionVolume(ctx context.Context, s *e2e.Scenario, claim *corev1.PersistentVolumeClaim, zone string) {
	GinkgoHelper()
	s.Await(ctx, claim, reconcile.HasAnnotation("volume.kubernetes.io/selected-node"))
	volume, _ := fixtures.Volume(claim.Name, zone)
	volume.Spec.StorageClassName, volume.Spec.ClaimRef = *claim.Spec.StorageClassName, &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	s.Create(ctx, volume)
}

var _ = e2e.Register(e2e.Spec{
	ID:       "storage/allowed-topologies",
	Title:    "A pod whose volume is yet to be provisioned, from a claim or an ephemeral volume, gets a node in a zone that its StorageClass allows",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		inB, inC := storageClass("in-b", fixtures.ZoneB), storageClass("in-c", fixtures.ZoneC)
		pool, data := fixtures.NodePool("pool"), fixtures.VolumeClaim("data", inB.Name)
		claiming := fixtures.Pod("claiming", fixtures.On(pool), fixtures.Mounting(data))
		ephemeral := fixtures.Pod("ephemeral", fixtures.On(pool))
		ephemeral.Spec.Volumes = []corev1.Volume{
			{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
				VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: fixtures.VolumeClaim("", inC.Name).Spec},
			}}},
		}
		s.Create(ctx, inB, inC, pool, data, claiming)
		scratch := s.AwaitNew[*corev1.PersistentVolumeClaim](ctx, s.Create(ctx, ephemeral))

		By("provisioning each volume once its pod has a node")
		// Once a volume exists, its own zone would steer Karpenter.
		s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneB))
		s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneC))
		provisionVolume(ctx, s, data, fixtures.ZoneB)
		provisionVolume(ctx, s, scratch, fixtures.ZoneC)
		s.Expect(ctx, s.AwaitRunning(ctx, claiming).Claim, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneB))
		s.Expect(ctx, s.AwaitRunning(ctx, ephemeral).Claim, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneC))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "all NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "storage/several-volumes",
	Title:    "A pod with several volumes gets a node in the zone from which all can be reached, and none if there is no such zone",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		mounting := func(name string, zones ...string) fixtures.PodOption {
			volume, claim := fixtures.Volume(name, zones...)
			if len(zones) > 1 {
				volume.Spec.NodeAffinity.Required.NodeSelectorTerms = []corev1.NodeSelectorTerm{labelTerm(corev1.LabelTopologyZone, zones...)}
			}
			bindVolume(ctx, s, volume, claim)
			return fixtures.Mounting(claim)
		}
		anywhere, inAB, inBC, inD := mounting("anywhere"), mounting("a-or-b", fixtures.Zone, fixtures.ZoneB), mounting("b-or-c", fixtures.ZoneB, fixtures.ZoneC), mounting("d", fixtures.ZoneD)
		pool := fixtures.NodePool("pool")
		createPoolsUntilReady(ctx, s, pool)

		By("seeing Karpenter decline a pod whose volumes share no zone")
		torn := fixtures.Pod("torn", fixtures.On(pool), inAB, inD)
		s.Create(ctx, torn)
		s.Await(ctx, torn, reconcile.Event("FailedScheduling"))
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims for that pod")

		By("running one whose volumes share one")
		running := createAndAwait(ctx, s, fixtures.Pod("app", fixtures.On(pool), anywhere, inAB, inBC))
		s.Expect(ctx, running.Claim, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneB))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "storage/unusable-claims",
	Title:    "No node is launched for a pod whose volume claim is missing, or can be bound only by something else than a new node, until that is mended",
	Takes:    25 * time.Second,
	Releases: ">=1.9",
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Differences: []e2e.Difference{
		{Releases: "1.9", Behaviour: "A node is launched for a pod whose PersistentVolume is being deleted."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, immediate := fixtures.NodePool("pool"), storageClass("immediate")
		immediate.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
		createPoolsUntilReady(ctx, s, pool)
		lateVolume, missing := fixtures.Volume("missing")
		_, dangling := fixtures.Volume("dangling")
		lostVolume, lost := fixtures.Volume("lost")
		_, ending := fixtures.Volume("ending")
		ending.Finalizers = []string{"plumbline.test/hold"}
		classless, unknown, unbound := fixtures.VolumeClaim("classless", ""), fixtures.VolumeClaim("unknown", "no-such-class"), fixtures.VolumeClaim("unbound", immediate.Name)
		// Without a selector it would take the first volume that has no class either.
		classless.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"volume": "none"}}
		s.Create(ctx, immediate, dangling, ending, classless, unknown, unbound)
		bindVolume(ctx, s, lostVolume, lost)
		s.Delete(ctx, ending)
		s.Delete(ctx, lostVolume)

		By("seeing Karpenter decline a pod for each claim")
		says := map[*corev1.PersistentVolumeClaim]string{
			missing: "not found", dangling: "not found", lost: "persistentvolume is being deleted", ending: "persistentvolumeclaim is being deleted",
			classless: "must define a storage class", unknown: "failed to get storage class", unbound: "immediate volume binding mode",
		}
		if s.On("1.9") {
			delete(says, lost)
		}
		pods := map[*corev1.PersistentVolumeClaim]*corev1.Pod{}
		for claim := range says {
			pods[claim] = fixtures.Pod(claim.Name, fixtures.On(pool), fixtures.Mounting(claim))
			s.Create(ctx, pods[claim])
		}
		for claim, pod := range pods {
			s.Await(ctx, pod, reconcile.Event("FailedScheduling", says[claim]))
		}
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims for those pods")

		By("creating the missing claim")
		bindVolume(ctx, s, lateVolume, missing)
		s.AwaitRunning(ctx, pods[missing])

		if s.On("1.9") {
			By("seeing a node launched for a pod whose volume is being deleted")
			other := fixtures.NodePool("other")
			pod := fixtures.Pod(lost.Name, fixtures.On(other), fixtures.Mounting(lost))
			s.Create(ctx, other, pod)
			s.AwaitRunning(ctx, pod)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "storage/attach-limits",
	Title:       "A node that has all the volumes its CSI driver can attach takes no more, and a new node is chosen to fit its pods' volumes",
	Takes:       25 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{{Releases: "<=1.14", Behaviour: "A provider cannot say how many volumes a type takes, so only running nodes' limits count."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Steer(ctx, cloud.LimitVolumes(1))
		s.Record[*storagev1.CSINode](ctx)
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs))
		withVolumes := func(name string, count int) *corev1.Pod {
			options := []fixtures.PodOption{fixtures.On(pool)}
			for i := range count {
				volume, claim := fixtures.Volume(fmt.Sprint(name, "-", i))
				bindVolume(ctx, s, volume, claim)
				options = append(options, fixtures.Mounting(claim))
			}
			return fixtures.Pod(name, options...)
		}
		s.Create(ctx, pool)
		first := createAndAwait(ctx, s, withVolumes("first", 1))
		s.AwaitCount[*storagev1.CSINode](ctx, 1)

		By("adding a pod for which that node has CPU, and no volume left")
		Expect(createAndAwait(ctx, s, withVolumes("second", 1)).Node.Name).NotTo(Equal(first.Node.Name), "the second pod's node")
		s.AwaitCount[*storagev1.CSINode](ctx, 2)

		By("adding a pod with two volumes")
		double := withVolumes("double", 2)
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, double))
		if s.On("<=1.14") {
			s.Waive(invariant.Scheduled, "the release cannot know the new node's limit")
			s.Expect(ctx, claim, offersProvider(corev1.LabelInstanceTypeStable, fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs))
			s.Delete(ctx, double)
			return
		}
		s.Expect(ctx, claim, offersProvider(corev1.LabelInstanceTypeStable, fixtures.TypeWith2CPUs))
		s.AwaitRunning(ctx, double)

		By("seeing Karpenter decline a pod with more than any type takes")
		triple := withVolumes("triple", 3)
		s.Create(ctx, triple)
		s.Await(ctx, triple, reconcile.Event("FailedScheduling", "would exceed volume limit", cloud.CSIDriver, "volume-count=3", "volume-limit=2"))
		release := s.Update(ctx, pool, fixtures.InstanceTypes(fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs))
		s.Expect(ctx, s.AwaitRunning(ctx, triple).Claim, offersProvider(corev1.LabelInstanceTypeStable, fixtures.TypeWith4CPUs).After(release))

		By("adding two pods in turn, while the first one's node has yet to publish its limit")
		s.Steer(ctx, cloud.DelayDrivers(time.Hour))
		pool = fixtures.NodePool("starting", fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.TemplateStartupTaint())
		early, late := withVolumes("early", 1), withVolumes("late", 1)
		awaitBlockedByStartupTaint(ctx, s, s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, early)))
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, late)), reconcile.InPool(pool))
	},
})
