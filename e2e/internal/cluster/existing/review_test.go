package existing

import (
	"testing"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
)

func TestClustersObstaclesExcuseAFailure(t *testing.T) {
	for event, want := range map[[2]string]string{
		{"FailedScheduling", "node limits have been exhausted"}: "^--max-nodes 3",
		{"Failed", `Failed to pull image "pause:3"`}:            "^a node could not pull --pod-image",
		{"FailedCreate", "exceeded quota"}:                      "^the cluster refused the spec's pods: exceeded quota",
		{"InsufficientCapacityError", "none left"}:              "^the cloud had no capacity",
		{"FailedScheduling", "no instance type"}:                "",
	} {
		t.Run(event[0]+" "+event[1], func(t *testing.T) {
			g, isolation, b := NewWithT(t), newTestShared(t), historytest.New()
			isolation.plan.Lacks = capability.Lacks{capability.SimulatedWorld: "none"}
			b.Event(&corev1.Pod{ObjectMeta: historytest.Meta("pod")}, "anyone", event[0], event[1])
			err := isolation.Review(b.History).Obstacle
			if want == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(MatchRegexp(want)))
			}
		})
	}
}

func TestRefusalThatWasOvercomeIsNoObstacle(t *testing.T) {
	g, isolation, b := NewWithT(t), newTestShared(t), historytest.New()
	replicas := &appsv1.ReplicaSet{ObjectMeta: historytest.Meta("app")}
	b.Event(replicas, "anyone", "FailedCreate", "no service account yet")
	b.Event(replicas, "anyone", "SuccessfulCreate", "")
	g.Expect(isolation.Review(b.History).Obstacle).To(Succeed())
	b.Event(replicas, "anyone", "FailedCreate", "exceeded quota")
	g.Expect(isolation.Review(b.History).Obstacle).To(MatchError(ContainSubstring("exceeded quota")))
}

func TestAuditLogWithoutKarpenterIsAnInfraError(t *testing.T) {
	g, b := NewWithT(t), historytest.New()
	claim, pod := &karpv1.NodeClaim{ObjectMeta: historytest.Meta("claim")}, &corev1.Pod{ObjectMeta: historytest.Meta("pod")}
	b.Put(claim)
	g.Expect(checkAudited(b.History)).To(Succeed())
	claim.Status.Conditions = []status.Condition{{Type: "Launched", Status: "True"}}
	b.Put(claim)
	b.Evict(pod, "someone", 201)
	g.Expect(checkAudited(b.History)).To(MatchError(ContainSubstring("shows no request by Karpenter")))
	b.Evict(pod, history.KarpenterUser, 201)
	g.Expect(checkAudited(b.History)).To(Succeed())
}

func TestHintNamesTheContextThatWasUsed(t *testing.T) {
	plan := newTestShared(t).plan
	NewWithT(t).Expect(plan.CleanUpCommand()).To(Equal("plumbline down --kubeconfig " + plan.Kubeconfig + " --context b"))
}

func TestOnlyTheAttemptsOwnSeriesArePublished(t *testing.T) {
	const kept = "total 1\npasses{reason=\"empty\",le=\"1\"} 2\ndisrupted{nodepool=\"plumbline-x-pool\"} 3\n"
	const daemon = `pods_state{name="theirs",namespace="kube-system",nodepool="plumbline-x-pool"} 1` + "\n"
	published := newTestShared(t).RedactMetrics([]byte(kept + daemon + "disrupted{nodepool=\"theirs\",reason=\"empty\"} 4\nnew{reason=\"a\",any_label=\"theirs\"} 5\n"))
	NewWithT(t).Expect(string(published)).To(Equal(kept))
}
