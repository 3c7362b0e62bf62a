package invariant_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

// atRest outlasts the refresh of every gauge.
const atRest = 26 * time.Second

// scrape takes lines that begin with their metric's type.
func (w *world) scrape(lines ...string) {
	var text string
	for _, line := range lines {
		kind, sample, _ := strings.Cut(line, " ")
		name := sample[:strings.IndexAny(sample, "{ ")]
		if kind == "histogram" {
			name = strings.TrimSuffix(strings.TrimSuffix(name, "_sum"), "_count")
		}
		if header := "# TYPE " + name + " " + kind + "\n"; !strings.Contains(text, header) {
			text += header
		}
		text += sample + "\n"
	}
	w.Add(history.Record{Scrape: text})
}

// priced makes a node of 2 CPUs, as the kwok provider labels it.
func (w *world) priced(m *machine, price string) *machine {
	m.claim.Labels[v1alpha1.NodeViewerLabelKey] = price
	w.initialize(m)
	m.node.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
	w.Put(m.node)
	return m
}

func allocatable(m *machine) string {
	return fmt.Sprintf(`gauge karpenter_nodes_allocatable{node_name=%q,nodepool="pool",resource_type="cpu"} 1.9`, m.node.Name)
}

func TestNotNegative(t *testing.T) {
	startup := func(sum string) func(*world) {
		return func(w *world) {
			w.scrape("histogram karpenter_pods_bound_duration_seconds_sum "+sum, "histogram karpenter_pods_bound_duration_seconds_count 2")
		}
	}
	judge(t, invariant.NotNegative, map[string]testCase{
		"a negative count":                   {func(w *world) { w.scrape("gauge karpenter_scheduler_unschedulable_pods_count -1") }, "it was -1"},
		"a negative cost":                    {func(w *world) { w.scrape(`gauge karpenter_nodepools_cost_total{nodepool="pool"} -0.25`) }, "it was -0.25"},
		"a negative duration":                {startup("-60"), "karpenter_pods_bound_duration_seconds never to be negative"},
		"a duration within whole seconds":    {startup("-1.5"), ""},
		"a gauge that is neither of the two": {func(w *world) { w.scrape("gauge karpenter_nodes_system_overhead -1") }, ""},
	})
}

func TestCountersRise(t *testing.T) {
	created := func(w *world, count string, more ...string) {
		w.scrape(append(more, `counter karpenter_nodeclaims_created_total{nodepool="pool"} `+count)...)
	}
	judge(t, invariant.CountersRise, map[string]testCase{
		"a counter falls": {func(w *world) { created(w, "3"); created(w, "2") }, "from 3 to 2"},
		"a counter rises": {func(w *world) { created(w, "3"); created(w, "4") }, ""},
		"after a restart": {func(w *world) { created(w, "3"); w.restart(""); created(w, "2") }, ""},
		"after a restart that only the metrics show": {func(w *world) {
			created(w, "3", "gauge process_start_time_seconds 100")
			created(w, "2", "gauge process_start_time_seconds 200")
		}, ""},
		"a gauge that is named like a counter": {func(w *world) {
			w.scrape(`gauge karpenter_nodepools_cost_total{nodepool="pool"} 3`)
			w.scrape(`gauge karpenter_nodepools_cost_total{nodepool="pool"} 2`)
		}, ""},
	})
}

func TestNoStaleSeries(t *testing.T) {
	afterItsEnd := func(wait time.Duration, series func(*machine, *corev1.Pod) string) func(*world) {
		return func(w *world) {
			m := w.fleet(1)[0]
			pod := w.pod(m, "app")
			w.Remove(pod)
			w.deleteClaim(m, user)
			w.finish(m)
			w.Remove(w.pool)
			w.Wait(wait)
			w.scrape(series(m, pod))
		}
	}
	ofPod := func(_ *machine, pod *corev1.Pod) string {
		return fmt.Sprintf(`gauge karpenter_pods_state{name=%q,namespace="apps"} 1`, pod.Name)
	}
	fixed := func(line string) func(*machine, *corev1.Pod) string {
		return func(*machine, *corev1.Pod) string { return line }
	}
	const late = 16 * time.Second
	judge(t, invariant.NoStaleSeries, map[string]testCase{
		"of a pod":           {afterItsEnd(late, ofPod), "no series for a Pod that is gone"},
		"within the refresh": {afterItsEnd(late-2*time.Second, ofPod), ""},
		"of a Node":          {afterItsEnd(late, func(m *machine, _ *corev1.Pod) string { return allocatable(m) }), "for a Node"},
		"of a NodeClaim": {afterItsEnd(late, func(m *machine, _ *corev1.Pod) string {
			return fmt.Sprintf(`gauge operator_nodeclaim_status_condition_count{name=%q,namespace=""} 1`, m.claim.Name)
		}), "for a NodeClaim"},
		"of a NodePool":                {afterItsEnd(late, fixed(`gauge karpenter_nodepools_limit{nodepool="pool"} 1`)), "for a NodePool"},
		"of a kind that a label names": {afterItsEnd(late, fixed(`gauge operator_status_condition_count{kind="NodePool",name="pool"} 1`)), "for a NodePool"},
		"a counter":                    {afterItsEnd(late, fixed(`counter karpenter_nodeclaims_created_total{nodepool="pool"} 1`)), ""},
		"of an object never seen":      {afterItsEnd(late, fixed(`gauge karpenter_nodepools_limit{nodepool="other"} 1`)), ""},
	})
}

func TestGaugesAgree(t *testing.T) {
	ofTwoNodes := func(wait time.Duration, line string, edits ...func(*world, *machine)) func(*world) {
		return func(w *world) {
			first, second := w.priced(w.launch(""), "0.500000"), w.priced(w.launch(""), "0.250000")
			for _, edit := range edits {
				edit(w, first)
			}
			w.Wait(wait)
			w.scrape(allocatable(first), allocatable(second), line)
		}
	}
	const cpus, cost = `gauge karpenter_nodepools_usage{nodepool="pool",resource_type="cpu"} `, `gauge karpenter_nodepools_cost_total{nodepool="pool"} `
	judge(t, invariant.GaugesAgree, map[string]testCase{
		"the right usage":                        {ofTwoNodes(atRest, cpus+"4"), ""},
		"the wrong usage":                        {ofTwoNodes(atRest, cpus+"2"), "the CPUs of its nodes, which is 4"},
		"before the refresh":                     {ofTwoNodes(atRest-2*time.Second, cpus+"2"), ""},
		"with a node leaving":                    {ofTwoNodes(atRest, cpus+"2", func(w *world, m *machine) { w.deleteClaim(m, user) }), ""},
		"with a launch failing":                  {ofTwoNodes(atRest, cpus+"2", func(w *world, _ *machine) { w.launch("") }), ""},
		"the right cost":                         {ofTwoNodes(atRest, cost+"0.7500002"), ""},
		"a cost that misses a node, as in #2946": {ofTwoNodes(atRest, cost+"0.5"), "the price of its nodes, which is 0.75"},
		"the wrong node count":                   {ofTwoNodes(atRest, "gauge karpenter_cluster_state_node_count 3"), "the number of nodes, which is 2"},
		"a node with no series": {func(w *world) {
			w.priced(w.launch(""), "1")
			w.Wait(atRest)
			w.scrape(cpus + "2")
		}, "karpenter_nodes_allocatable"},
		"a pod that has ended still waits": {func(w *world) {
			pod := w.pending("100m")
			pod.Status.Phase = corev1.PodFailed
			w.Put(pod)
			w.Wait(atRest)
			w.scrape(fmt.Sprintf(`gauge karpenter_pods_unstarted_time_seconds{name=%q,namespace="apps"} 5`, pod.Name))
		}, "a pod that has ended"},
	})
}

func TestAKnownBugIsReportedOnlyOnRequest(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	w.Remove(w.pool)
	w.Wait(atRest)
	w.scrape(`gauge karpenter_nodepools_allowed_disruptions{nodepool="pool"} 1`)
	g.Expect(invariant.Check(w.History)).To(BeEmpty())
	g.Expect(names(invariant.CheckOnly(w.History, invariant.Metrics))).To(ConsistOf(invariant.NoStaleSeries))
}

func TestAKnownBugIsLeftOutOnlyUntilItsFix(t *testing.T) {
	for gauge, releases := range map[string]struct{ last, fixed string }{
		"karpenter_pods_unstarted_time_seconds":                         {"v1.5.5", "v1.6.4"},
		"karpenter_pods_provisioning_scheduling_undecided_time_seconds": {"v1.14.3", "v1.15.2"},
	} {
		t.Run(gauge, func(t *testing.T) {
			g, w := NewWithT(t), newWorld()
			pod := w.pending("100m")
			pod.Status.Phase = corev1.PodFailed
			w.Put(pod)
			w.Wait(atRest)
			w.scrape(fmt.Sprintf(`gauge %s{name=%q,namespace="apps"} 5`, gauge, pod.Name))
			w.History.Release = releases.last
			g.Expect(invariant.Check(w.History)).To(BeEmpty())
			w.History.Release = releases.fixed
			g.Expect(names(invariant.Check(w.History))).To(ConsistOf(invariant.GaugesAgree))
		})
	}
}

func TestAWaiverLiftsOneRule(t *testing.T) {
	w := newWorld()
	w.scrape("gauge karpenter_scheduler_unschedulable_pods_count -1")
	w.Add(history.Record{Panic: "Observed a panic"})
	w.Add(history.Record{Waiver: &history.Waiver{Rule: invariant.NotNegative, Reason: "it is the subject"}})
	NewWithT(t).Expect(names(invariant.Check(w.History))).To(ConsistOf(invariant.NoPanic))
}
