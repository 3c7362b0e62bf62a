package timeline

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
)

func at(h *history.History, second int) time.Time {
	return h.Start.Add(time.Duration(second) * time.Second)
}

func TestMachineAndItsPodTellADrain(t *testing.T) {
	g, b := NewWithT(t), historytest.New()
	claim := &karpv1.NodeClaim{ObjectMeta: historytest.Meta("claim"), Status: karpv1.NodeClaimStatus{ProviderID: "id"}}
	node := &corev1.Node{ObjectMeta: historytest.Meta("node"), Spec: corev1.NodeSpec{ProviderID: "id"},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True"}}}}
	pod := &corev1.Pod{ObjectMeta: historytest.Meta("pod"), Spec: corev1.PodSpec{NodeName: "node"}}
	b.Put(&corev1.Pod{ObjectMeta: historytest.Meta("pending")})
	b.Put(claim)
	b.Put(node)
	claim.Status.Conditions = []status.Condition{{Type: "Initialized", Status: "True"}}
	b.Put(claim)
	b.Put(pod)
	node.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
	b.Put(node)
	claim.DeletionTimestamp = new(metav1.Now())
	b.Put(claim)
	for range 2 {
		b.Evict(pod, "karpenter", http.StatusTooManyRequests)
		b.Event(pod, "karpenter", "Stuck", "why")
	}
	b.Evict(pod, "karpenter", http.StatusCreated)
	b.Remove(node)
	b.Remove(claim)
	b.Put(&policyv1.PodDisruptionBudget{ObjectMeta: historytest.Meta("pdb")})

	c := Of(b.History, history.RefOf(node), at(b.History, 7))
	g.Expect(c.Failure).To(HaveValue(BeEquivalentTo(7000)))
	g.Expect(c.Notes).To(BeEmpty())
	g.Expect(c.Lanes).To(HaveExactElements(
		HaveField("Phases", []Span{{15000, 15000, "blocking"}}),
		And(HaveField("Name", "claim"), HaveField("Node", "node"), HaveField("Subject", true)),
		And(HaveField("Name", "pod"), HaveField("Nested", true)),
		And(HaveField("Name", "pending"), HaveField("Nested", false))))
	g.Expect(c.Lanes[1].Phases).To(Equal([]Span{{2000, 4000, "waiting"}, {4000, 6000, "up"}, {6000, 7000, "tainted"}, {7000, 14000, "leaving"}}))
	g.Expect(c.Lanes[1].Marks).To(ContainElements(
		Mark{At: 4000, Kind: explain.Condition, Of: "NodeClaim", Text: "Initialized=True", Label: "Initialized"},
		Mark{At: 6000, Kind: explain.Taint, Of: "Node", Text: "taint karpenter.sh/disrupted:NoSchedule added", Label: "tainted"},
		Mark{At: 7000, Kind: explain.Deletion, Of: "NodeClaim", Text: "deletionTimestamp set"}))
	g.Expect(c.Lanes[2].Marks[1:]).To(Equal([]Mark{
		{At: 8000, Kind: explain.Refusal, Text: "eviction by karpenter, 429", Label: "429", Repeats: 1, Until: 10000},
		{At: 9000, Kind: explain.Event, Text: "event Stuck from karpenter: why", Label: "Stuck", Repeats: 1, Until: 11000},
		{At: 12000, Kind: explain.Eviction, Text: "eviction by karpenter, 201", Label: "evicted"},
	}))
}

func TestStepsRestartsAndTeardown(t *testing.T) {
	g, h := NewWithT(t), historytest.New().History
	unseen := history.Ref{Kind: "NodeClaim", Name: "unseen"}
	for i, record := range []history.Record{
		{Step: "one"}, {Controller: &history.Controller{}}, {Step: "two"}, {Forgery: &history.Forgery{Object: unseen}},
		{Controller: &history.Controller{Running: true}}, {Teardown: &history.Teardown{}}, {Teardown: &history.Teardown{Settled: true}},
	} {
		record.Time = at(h, i)
		h.Append(record)
	}
	h.Unaudited = true
	c := Of(h, unseen, time.Time{})
	g.Expect(c.Steps).To(Equal([]Span{{0, 2000, "one"}, {2000, 5000, "two"}}))
	g.Expect(c.Teardown).To(HaveValue(BeEquivalentTo(5000)))
	g.Expect(c.Failure).To(BeNil())
	g.Expect(c.Notes).To(ConsistOf(ContainSubstring("no audit log")))
	g.Expect(c.Lanes).To(HaveExactElements(
		HaveField("Phases", []Span{{0, 1000, "up"}, {1000, 4000, "stopped"}, {4000, 6000, "up"}}),
		HaveField("Marks", ConsistOf(HaveField("Kind", explain.Forgery)))))
}

// fleet has ten pods on each node. Each object has several versions and an event, and about the size of a real one.
func fleet(nodes int) *historytest.Builder {
	b := historytest.New()
	meta := func(name string) metav1.ObjectMeta {
		m := historytest.Meta(name)
		m.Labels = map[string]string{}
		for i := range 30 {
			m.Labels["example.test/label-"+strconv.Itoa(i)] = strings.Repeat("v", 30)
		}
		return m
	}
	for n := range nodes {
		node := &corev1.Node{ObjectMeta: meta(fmt.Sprintf("node-%d", n))}
		claim := &karpv1.NodeClaim{ObjectMeta: meta(fmt.Sprintf("claim-%d", n)), Status: karpv1.NodeClaimStatus{NodeName: node.Name}}
		for range 6 {
			claim.Generation++
			b.Put(claim)
			b.Put(node)
		}
		for p := range 10 {
			pod := &corev1.Pod{ObjectMeta: meta(fmt.Sprintf("pod-%d-%d", n, p)), Spec: corev1.PodSpec{NodeName: node.Name}}
			for range 5 {
				pod.Generation++
				b.Put(pod)
			}
			b.Event(pod, "scheduler", "Scheduled", "to "+node.Name)
		}
	}
	return b
}

func TestCrowdKeepsTheSubjectAndWhatWasDisturbed(t *testing.T) {
	g, b := NewWithT(t), fleet(50)
	b.Evict(&corev1.Pod{ObjectMeta: historytest.Meta("pod-47-0")}, "karpenter", http.StatusCreated)
	c := Of(b.History, history.Ref{Kind: "Pod", Name: "pod-49-9"}, b.History.Start)
	g.Expect(c.Notes).To(ConsistOf("Showing 40 of 50 nodes.", "Showing 120 of 500 pods.", "The rest is in timeline.txt."))
	var names []string
	for _, lane := range c.Lanes {
		names = append(names, lane.Name)
		g.Expect(lane.Marks).NotTo(BeEmpty(), lane.Name)
	}
	g.Expect(names).To(And(HaveLen(maxMachines+maxPods), ContainElements("claim-49", "pod-49-0", "pod-49-9", "pod-47-0")))
}

func TestLongLaneKeepsItsStartAndItsFailure(t *testing.T) {
	b := historytest.New()
	pool := &karpv1.NodePool{ObjectMeta: historytest.Meta("pool")}
	for range 500 {
		pool.Generation++
		b.Put(pool)
	}
	for _, second := range []int{1, 100, 300, 500} {
		t.Run(fmt.Sprint("failure at second ", second), func(t *testing.T) {
			g := NewWithT(t)
			c := Of(b.History, history.RefOf(pool), at(b.History, second))
			g.Expect(c.Notes).To(ContainElement(HavePrefix("380 entries")))
			g.Expect(c.Lanes[0].Marks).To(And(HaveLen(maxItems), ContainElement(HaveField("Text", "created")), ContainElement(HaveField("At", *c.Failure))))
		})
	}
}

func BenchmarkReadAndTimeline1000Nodes10000Pods(b *testing.B) {
	var file bytes.Buffer
	if err := fleet(1000).History.Write(&file); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(file.Len()))
	for b.Loop() {
		h, err := history.Read(bytes.NewReader(file.Bytes()))
		if err != nil {
			b.Fatal(err)
		}
		Of(h, history.Ref{}, time.Time{})
	}
}
