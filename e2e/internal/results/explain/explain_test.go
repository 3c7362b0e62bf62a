package explain

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
)

const karpenterLog = `{"level":"INFO","time":"2026-01-01T00:00:09Z","message":"disrupting","reconcileID":"x","NodeClaim":{"name":"claim"}}
{"level":"INFO","time":"2026-01-01T00:00:09Z","message":"launched","NodeClaim":{"name":"claim-2"}}
not JSON
{"level":"ERROR","time":"2026-01-01T00:00:10Z","message":"out of luck"}
`

func TestExplanationShowsTheSubjectAndItsMachine(t *testing.T) {
	b := historytest.New()
	claim := &karpv1.NodeClaim{ObjectMeta: historytest.Meta("claim"), Status: karpv1.NodeClaimStatus{NodeName: "node"}}
	node := &corev1.Node{ObjectMeta: historytest.Meta("node")}
	pod := &corev1.Pod{ObjectMeta: historytest.Meta("pod"), Spec: corev1.PodSpec{NodeName: "node"}}
	b.Put(claim)
	b.Put(node)
	b.Put(pod)
	b.Put(&corev1.Node{ObjectMeta: historytest.Meta("unrelated")})
	claim.Status.Conditions = []status.Condition{{Type: "Drifted", Status: "True", Reason: "NodePoolDrifted", ObservedGeneration: 1}}
	b.Put(claim)
	b.Event(claim, "karpenter", "DisruptionTerminating", "Disrupting\n\x1b[2J")
	node.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
	b.Put(node)
	claim.Generation, claim.DeletionTimestamp = 2, new(metav1.Now())
	b.Put(claim)
	for range 3 {
		b.Evict(pod, "karpenter", http.StatusTooManyRequests)
	}

	subject := history.RefOf(claim)
	explanation := Explanation{
		Headline: "FAILED a/b", Expected: "this", Observed: "that\nand more", Fault: FaultProduct, Evidence: "dir", Rerun: "command",
		History: b.History, Subjects: []history.Ref{subject}, Breach: &b.History.Versions(subject)[2], KarpenterLog: []byte(karpenterLog),
	}
	NewWithT(t).Expect(explanation.String()).To(Equal(`FAILED a/b
expected  this
observed  that
          and more
fault     product: the rest of the cluster kept working, and the history has no gap
history     +1.0s  NodeClaim claim  created
            +5.0s  NodeClaim claim  Drifted=True (NodePoolDrifted)
            +8.0s  NodeClaim claim  deletionTimestamp set; generation 1 -> 2   <- breach
events      +6.0s  NodeClaim claim  event DisruptionTerminating from karpenter: Disrupting ` + "\uFFFD" + `[2J
related     +2.0s  Node node  created
            +3.0s  Pod pod    created
            +7.0s  Node node  taint karpenter.sh/disrupted:NoSchedule added
            +9.0s  Pod pod    eviction by karpenter, 429 (3 times, until +11.0s)
log         +9.0s  karpenter.log:1  disrupting NodeClaim={claim}
           +10.0s  karpenter.log:4  out of luck
evidence  dir
rerun     command
`))
}

func TestLongHistoryKeepsItsBreach(t *testing.T) {
	b := historytest.New()
	pool := &karpv1.NodePool{ObjectMeta: historytest.Meta("pool")}
	for i := range 100 {
		pool.Labels = map[string]string{"n": strconv.Itoa(i)}
		b.Put(pool)
	}
	subject := history.RefOf(pool)
	explanation := Explanation{History: b.History, Subjects: []history.Ref{subject}, Breach: &b.History.Versions(subject)[3]}
	NewWithT(t).Expect(explanation.String()).To(And(
		ContainSubstring("label n=3   <- breach"),
		ContainSubstring(fmt.Sprintf("(%d earlier lines", 99-ownLines)),
		ContainSubstring("label n=99")))
}

func TestTimelineTellsWhatTheSpecDidItself(t *testing.T) {
	h := historytest.New().History
	for _, record := range []history.Record{
		{Controller: &history.Controller{}},
		{Forgery: &history.Forgery{Object: history.Ref{Kind: "Node", Name: "n"}, Version: 7}},
		{Controller: &history.Controller{Running: true, Settings: map[string]string{"B": "2", "A": "1"}}},
		{Controller: &history.Controller{Running: true}},
		{Teardown: &history.Teardown{}},
		{Teardown: &history.Teardown{Settled: true}},
	} {
		record.Time = h.Start
		h.Append(record)
	}
	NewWithT(t).Expect(written(t, h)).To(Equal(`  +0.0s          == Karpenter is stopped
  +0.0s  Node n  the spec wrote the status of version 7 in its owner's place
  +0.0s          == Karpenter starts with A=1 B=2
  +0.0s          == Karpenter starts with its defaults
  +0.0s          == teardown: removing the spec's objects
  +0.0s          == teardown has ended
`))
}

func written(t *testing.T, h *history.History) string {
	t.Helper()
	var text strings.Builder
	NewWithT(t).Expect(WriteTimeline(&text, h)).To(Succeed())
	return text.String()
}
