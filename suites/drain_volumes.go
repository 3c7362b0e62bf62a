package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:     "drain/waits-for-volumes",
	Title:  "A drained node is kept until its volumes are detached, or until its termination grace period ends",
	Takes:  25 * time.Second,
	Needs:  []e2e.Capability{e2e.SimulatedWorld},
	Caveat: "No volume is real: the spec makes and removes the VolumeAttachments itself.",
	Differences: []e2e.Difference{
		{Releases: "<=1.5", Behaviour: "No VolumesDetached condition shows the wait."},
	},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const period = 15 * time.Second
		patientPool, boundedPool := fixtures.NodePool("patient"), fixtures.NodePool("bounded", fixtures.TerminationGracePeriod(period))
		patientPod, boundedPod := fixtures.Pod("patient", fixtures.On(patientPool)), fixtures.Pod("bounded", fixtures.On(boundedPool))
		s.Create(ctx, patientPool, boundedPool, patientPod, boundedPod)
		blocked, bounded := s.AwaitRunning(ctx, patientPod), s.AwaitRunning(ctx, boundedPod)
		blockedVolume, boundedVolume := stuckAttachment(blocked.Node), stuckAttachment(bounded.Node)
		s.Create(ctx, blockedVolume, boundedVolume)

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
			s.Await(ctx, blocked.Node, reconcile.Event("AwaitingVolumeDetachment"))
		} else {
			s.Never(ctx, blocked.Claim, reconcile.HasCondition("VolumesDetached"))
		}
		s.Never(ctx, blocked.Claim, reconcile.True("InstanceTerminating"))
		s.Never(ctx, blocked.Node, reconcile.Deleted())

		By("detaching the volumes")
		release := s.Delete(ctx, blockedVolume)
		s.Delete(ctx, boundedVolume)
		awaitGoneAfter(ctx, s, blocked, release)
	},
})

// stuckAttachment attaches a volume to a node. As no pod uses it, Kubernetes never asks to detach it.
func stuckAttachment(node *corev1.Node) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: "csi.plumbline.test",
			NodeName: node.Name,
			Source:   storagev1.VolumeAttachmentSource{PersistentVolumeName: new("volume-of-" + node.Name)},
		},
	}
}
