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
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

const (
	// refusalsOfABlockedDrain is enough to show that a PDB is what keeps a node. Every drain takes at least 5 s,
	// and Karpenter's retries, which double from 100 ms, take longer than that to reach this count.
	refusalsOfABlockedDrain = 7
	// longestEvictionRetry is where that doubling ends.
	longestEvictionRetry = 10 * time.Second
	// drainSlack is how late a step of a drain may come, on what may be a busy machine.
	drainSlack = 15 * time.Second
)

var _ = e2e.Register(e2e.Spec{
	ID:       "drain/node-delete-honours-pdb",
	Title:    "Deleting a Node drains it through evictions, so a PDB blocks it",
	Smoke:    true,
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		_, pdb, blocked := runAppUnderPDB(ctx, s, fixtures.NodePool("pool"), fixtures.MaxUnavailable("0"))
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))

		By("deleting the Node")
		deletion := s.Delete(ctx, blocked.Node)
		s.Await(ctx, blocked.Node, reconcile.HasFinalizer(karpv1.TerminationFinalizer), reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(deletion))
		s.Await(ctx, blocked.Claim, reconcile.Deleting().After(deletion), reconcile.DeleteRequested())

		By("seeing Karpenter try to evict the pod, and be refused")
		s.Await(ctx, blocked.Node, reconcile.Event("FailedDraining"))
		s.Await(ctx, blocked.Pod, reconcile.EvictionRefused().Times(refusalsOfABlockedDrain))
		s.Never(ctx, blocked.Pod, reconcile.Deleting(), reconcile.DeleteRequested())
		s.Never(ctx, blocked.Node, reconcile.Deleted())

		By("deleting the PDB")
		release := s.Delete(ctx, pdb)
		s.Await(ctx, blocked.Pod, reconcile.Evicted().After(release), reconcile.Event("Evicted"), reconcile.Deleted().After(release))
		awaitGoneAfter(ctx, s, blocked, release)
		s.Never(ctx, blocked.Pod, reconcile.DeleteRequested())
		// The user's deletion of the Node is not repeated.
		s.Never(ctx, blocked.Node, reconcile.DeleteRequested())
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drain/real-pod-gets-sigterm",
	Title:    "An evicted container gets SIGTERM and its grace period, and a simulated pod takes as long to go",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.RealKubelet, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const (
			grace = 10 * time.Second
			// A kubelet takes a moment to clear a pod away, on what may be a busy machine.
			slack = 10 * time.Second
		)
		pool := fixtures.NodePool("pool")
		container := fixtures.Pod("real", fixtures.OnRealNode(), fixtures.GracePeriod(grace))
		simulated := fixtures.Pod("simulated", fixtures.On(pool), fixtures.GracePeriod(grace))
		s.Create(ctx, pool, container, simulated)
		s.Await(ctx, container, reconcile.True("Ready"))
		s.AwaitRunning(ctx, simulated)

		By("evicting both")
		pods := []*corev1.Pod{container, simulated}
		evictions := []history.Mark{s.Evict(ctx, container), s.Evict(ctx, simulated)}
		s.Await(ctx, container, reconcile.KilledAfterGrace(grace, container.DeletionTimestamp.Time))

		By("seeing both use their whole grace period, and no more")
		for i, pod := range pods {
			gone := s.Await(ctx, pod, reconcile.Deleted())
			Expect(gone.Time.Sub(evictions[i].Time)).To(And(BeNumerically(">=", grace), BeNumerically("<", grace+slack)), "the time that %s took to go", pod.Name)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "drain/claim-delete",
	Title: "Deleting a NodeClaim taints its Node and takes it out of load balancers, then evicts its pods, and removes the Node before the NodeClaim",
	Takes: 10 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog},
	Differences: []e2e.Difference{
		{Releases: "<=1.1", Behaviour: "Evicted gives no reason."},
		{Releases: "<=1.5", Behaviour: "The NodeClaim has no Drained or VolumesDetached condition."},
		{Releases: "<=1.9", Behaviour: "A drain has no minimum duration."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		// The pods go well within the shortest drain, so they are not what it waits for.
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.GracePeriod(time.Second))
		s.Create(ctx, pool, app)
		placements := s.AwaitAllRunning(ctx, app)
		old := sharedNode(placements...)

		By("deleting the NodeClaim")
		deletion := s.Delete(ctx, old.Claim)
		fenced := s.Await(ctx, old.Node,
			reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(deletion), reconcile.HasLabel(corev1.LabelNodeExcludeBalancers, "karpenter").After(deletion))

		By("seeing the pods go, then the Node, then the NodeClaim")
		nodeGone := s.Await(ctx, old.Node, reconcile.Deleted())
		s.ExpectOrder(nodeGone, s.Await(ctx, old.Claim, reconcile.Deleted()))
		for _, evicted := range placements {
			s.Await(ctx, evicted.Pod, reconcile.Evicted(), reconcile.Event("Evicted", "Evicted pod"))
			s.ExpectOrder(fenced, s.First(ctx, evicted.Pod, reconcile.Deleting()), s.Await(ctx, evicted.Pod, reconcile.Deleted()), nodeGone)
			withReason := reconcile.Event("Evicted", "Evicted pod: Forceful Termination")
			if s.On(">=1.2") {
				s.Expect(ctx, evicted.Pod, withReason)
			} else {
				s.Never(ctx, evicted.Pod, withReason)
			}
		}
		s.AwaitAllRunning(ctx, app)

		By("reading the drain's stages from the NodeClaim")
		if s.On(">=1.6") {
			s.First(ctx, old.Claim, reconcile.True("Drained"), reconcile.True("VolumesDetached"), reconcile.True("InstanceTerminating"))
		} else {
			s.Never(ctx, old.Claim, reconcile.HasCondition("Drained"), reconcile.HasCondition("VolumesDetached"))
		}
		if s.On(">=1.10") {
			// Karpenter counts 5 s from a timestamp that is rounded down.
			drained := s.First(ctx, old.Claim, reconcile.True("Drained"))
			Expect(drained.Time.Sub(deletion.Time)).To(BeNumerically(">=", 4*time.Second), "the time that the drain took")
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:     "drain/waits-for-volumes",
	Title:  "A drained node is kept until its volumes are detached, except those of pods that a drain leaves, or until its termination grace period ends",
	Takes:  25 * time.Second,
	Needs:  []e2e.Capability{e2e.SimulatedWorld},
	Caveat: "No volume is real: the spec makes and removes the VolumeAttachments itself.",
	Differences: []e2e.Difference{
		{Releases: "<=1.5", Behaviour: "No VolumesDetached condition shows the wait."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const period = 15 * time.Second
		patientPool, boundedPool := fixtures.NodePool("patient"), fixtures.NodePool("bounded", fixtures.TerminationGracePeriod(period))
		patientPod, boundedPod := fixtures.Pod("patient", fixtures.On(patientPool)), fixtures.Pod("bounded", fixtures.On(boundedPool))
		s.Create(ctx, patientPool, boundedPool, patientPod, boundedPod)
		blocked, bounded := s.AwaitRunning(ctx, patientPod), s.AwaitRunning(ctx, boundedPod)
		keptVolume, keptClaim := fixtures.Volume("kept")
		tolerant := fixtures.Pod("tolerant", fixtures.On(patientPool), fixtures.Mounting(keptClaim), fixtures.Tolerating(karpv1.DisruptedNoScheduleTaint), fixtures.GracePeriod(0))
		s.Create(ctx, keptVolume, keptClaim, tolerant)
		sharedNode(blocked, s.AwaitRunning(ctx, tolerant))
		s.Create(ctx, stuckAttachment(blocked.Node, keptVolume.Name), stuckAttachment(bounded.Node, "bounded"))
		// An event names five.
		var blocking []client.Object
		for i := range 6 {
			blocking = append(blocking, stuckAttachment(blocked.Node, fmt.Sprint("blocking-", i)))
		}
		s.Create(ctx, blocking...)

		By("deleting both NodeClaims")
		s.Delete(ctx, blocked.Claim)
		s.Delete(ctx, bounded.Claim)
		s.Await(ctx, blocked.Pod, reconcile.Deleted())
		s.Await(ctx, bounded.Pod, reconcile.Deleted())

		By("seeing the node with a termination grace period go at its deadline")
		deadline := awaitDrainDeadline(ctx, s, bounded.Claim, period)
		expectInWindow(s.Await(ctx, bounded.Node, reconcile.Deleted()), deadline, instancePoll+drainSlack)

		By("seeing the other node stay, although it was deleted first")
		if s.On(">=1.6") {
			s.First(ctx, bounded.Claim, reconcile.False("VolumesDetached"), reconcile.Reason("VolumesDetached", "TerminationGracePeriodElapsed"))
			s.Await(ctx, blocked.Claim, reconcile.True("Drained"), reconcile.Unknown("VolumesDetached"))
			s.Await(ctx, blocked.Node, reconcile.Event("AwaitingVolumeDetachment", ", "+blocked.Node.Name+"-blocking-", " and 1 other(s)"))
		} else {
			s.Never(ctx, blocked.Claim, reconcile.HasCondition("VolumesDetached"))
		}
		s.Never(ctx, blocked.Claim, reconcile.True("InstanceTerminating"))
		s.Never(ctx, blocked.Node, reconcile.Deleted())

		By("detaching its volumes, but for that of the pod that stays")
		var release history.Mark
		for _, attachment := range blocking {
			release = s.Delete(ctx, attachment)
		}
		awaitGoneAfter(ctx, s, blocked, release)
	},
})

// sharedNode asserts that the pods run on one node, and returns the first.
func sharedNode(placements ...e2e.Placement) e2e.Placement {
	GinkgoHelper()
	for _, other := range placements[1:] {
		Expect(other.Node.Name).To(Equal(placements[0].Node.Name), "the node of %s, which is to share that of %s", other.Pod.Name, placements[0].Pod.Name)
	}
	return placements[0]
}

// awaitDrainAfter waits until Karpenter has evicted a pod and removed its machine, all of it after the mark.
func awaitDrainAfter(ctx context.Context, s *e2e.Scenario, drained e2e.Placement, mark history.Mark) {
	GinkgoHelper()
	s.Await(ctx, drained.Pod, reconcile.Evicted(), reconcile.Deleting().After(mark))
	awaitGoneAfter(ctx, s, drained, mark)
}

// awaitGoneAfter waits until a Node and its NodeClaim have gone, both after the mark.
func awaitGoneAfter(ctx context.Context, s *e2e.Scenario, machine e2e.Placement, mark history.Mark) {
	GinkgoHelper()
	s.Await(ctx, machine.Node, reconcile.Deleted().After(mark))
	s.Await(ctx, machine.Claim, reconcile.Deleted().After(mark))
}

// expectInWindow asserts that something happened no sooner than it was due, and at most so much later.
func expectInWindow(mark history.Mark, due time.Time, slack time.Duration) {
	GinkgoHelper()
	const stamp = "15:04:05.000"
	if late := mark.Time.Sub(due); late < 0 || late > slack {
		Fail(fmt.Sprintf("%s at %s, but that was due between %s and %s", mark.What,
			mark.Time.UTC().Format(stamp), due.UTC().Format(stamp), due.Add(slack).UTC().Format(stamp)))
	}
}

// claimsEverIn names the NodeClaims that a NodePool has had.
func claimsEverIn(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (names []string) {
	GinkgoHelper()
	for _, claim := range s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool)) {
		names = append(names, claim.Name)
	}
	return names
}

// stuckAttachment attaches a volume to a node. Nothing detaches it unless the spec does.
func stuckAttachment(node *corev1.Node, volume string) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name + "-" + volume},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: "csi.plumbline.test",
			NodeName: node.Name,
			Source:   storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
		},
	}
}
