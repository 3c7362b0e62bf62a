package observe

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan/plantest"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/kwok/aws"
)

const web = "Deployment shop/web"

// cluster begins with the nodes a and b, and a pod of web on each.
type cluster struct {
	*WithT
	*historytest.Builder
	plan   *plan.Plan
	pool   *karpv1.NodePool
	claims map[string]*karpv1.NodeClaim
	pods   map[string]*corev1.Pod
	span   Span
}

func newCluster(t *testing.T, budgets string, more ...string) *cluster {
	t.Helper()
	p, err := plantest.Plan(t.Context(), providers.Named("aws"), append(more, plantest.Pool("general", "", "disruption: {consolidateAfter: 1m, budgets: "+budgets+"}"), plantest.Deployment("web", "2", ""))...)
	c := &cluster{WithT: NewWithT(t), Builder: historytest.New(), plan: p, claims: map[string]*karpv1.NodeClaim{}, pods: map[string]*corev1.Pod{}}
	c.Expect(err).NotTo(HaveOccurred())
	c.pool = &karpv1.NodePool{ObjectMeta: historytest.Meta("general")}
	c.pool.StatusConditions().SetTrue("Ready")
	c.Put(c.pool)
	for _, name := range []string{"a", "b"} {
		c.launch(name, karpv1.CapacityTypeOnDemand)
		c.run(name, name)
	}
	c.span = Span{Goal: Goal{Replicas: map[string]int{web: 2}}, Plan: p, From: c.Now()}
	return c
}

func (c *cluster) launch(name, capacityType string) {
	claim := &karpv1.NodeClaim{ObjectMeta: historytest.Meta(name), Status: karpv1.NodeClaimStatus{NodeName: name}}
	claim.Labels = map[string]string{karpv1.NodePoolLabelKey: "general", corev1.LabelInstanceTypeStable: "m5.large", karpv1.CapacityTypeLabelKey: capacityType}
	claim.CreationTimestamp = metav1.NewTime(c.Now())
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
	c.claims[name] = claim
	c.Put(claim)
}

func (c *cluster) edit(name string, edits ...func(*karpv1.NodeClaim)) {
	for _, edit := range edits {
		edit(c.claims[name])
	}
	c.Put(c.claims[name])
}

func drifted(claim *karpv1.NodeClaim) {
	claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "AMIDrift", "")
}
func overdue(claim *karpv1.NodeClaim) {
	claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("1s")
}
func deleted(claim *karpv1.NodeClaim) { claim.DeletionTimestamp = new(metav1.Now()) }
func withGrace(claim *karpv1.NodeClaim) {
	claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: 4 * time.Hour}
}

// run leaves a pod pending if it names no node.
func (c *cluster) run(name, node string) {
	pod := &corev1.Pod{ObjectMeta: historytest.Meta("pod-" + name), Spec: corev1.PodSpec{NodeName: node}}
	pod.Namespace, pod.Labels, pod.Annotations = "shop", map[string]string{"app": "web"}, map[string]string{plan.WorkloadAnnotation: web}
	if node != "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	c.pods[name] = pod
	c.Put(pod)
}

func (c *cluster) putPDB(name string, allowed int32) {
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: historytest.Meta(name), Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed}}
	pdb.Namespace, pdb.Spec.Selector = "shop", &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	c.Put(pdb)
}

func (c *cluster) phase() Phase {
	c.span.To = c.Now()
	phases, err := Measure(c.History, plan.Stock{Catalogue: []aws.InstanceType{{Name: "m5.large", OnDemandPrice: 0.1, SpotPrice: 0.07}}}, []Span{c.span})
	c.Expect(err).NotTo(HaveOccurred())
	return phases[0]
}

func (c *cluster) state() *State {
	state := NewState(c.plan)
	c.Expect(state.CatchUp(c.History)).To(Succeed())
	return state
}

func (c *cluster) pendingChange() string { return c.state().PendingChange(c.span.Goal, c.Now()) }

func TestAReplacementIsMeasured(t *testing.T) {
	c := newCluster(t, "[]")
	c.edit("a", drifted)
	c.launch("c", karpv1.CapacityTypeSpot)
	c.Event(c.claims["a"], history.KarpenterUser, "DisruptionTerminating", "Disrupting NodeClaim: drifted/replace")
	c.edit("a", deleted)
	c.Evict(c.pods["a"], history.KarpenterUser, http.StatusTooManyRequests)
	c.Evict(c.pods["a"], history.KarpenterUser, http.StatusCreated)
	c.Evict(c.pods["a"], history.KarpenterUser, http.StatusCreated)
	c.Remove(c.pods["a"])
	c.run("c", "")
	c.Wait(6 * time.Second)
	c.run("c", "c")
	c.Remove(c.claims["a"])

	phase := c.phase()
	c.Expect(phase.Removed).To(ConsistOf(And(HaveField("Node", "a"), HaveField("Reason", Drifted), HaveField("Cause", "AMIDrift"))))
	c.Expect(phase.Workloads).To(Equal([]Workload{{Name: web, Replicas: 2, Lowest: 1, Ready: 2, Evicted: 1, LongestPending: 7}}))
	c.Expect(phase).To(And(HaveField("AtOnce", 1), HaveField("Stayed", 1), HaveField("Before.HourlyCost", 0.2), HaveField("After.HourlyCost", 0.17), HaveField("Blocked", BeEmpty())))
	c.Expect(c.pendingChange()).To(BeEmpty())
	c.Expect(c.state().Replaced([]string{"a"}, c.span.Goal, c.Now())).To(BeTrue())
	c.Expect(c.state().Replaced([]string{"a", "b"}, c.span.Goal, c.Now())).To(BeFalse())
	c.Expect(c.state().Removals).To(Equal(1))
}

func TestANodeThatHasDrainedIsNotGoingBesideTheNext(t *testing.T) {
	c := newCluster(t, "[]")
	c.edit("a", deleted)
	c.edit("a", func(claim *karpv1.NodeClaim) {
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeInstanceTerminating)
	})
	c.edit("b", deleted)
	c.Expect(c.phase().AtOnce).To(Equal(1))
}

func TestABlockedDrainNamesItsBlockerAndItsEnd(t *testing.T) {
	c := newCluster(t, "[]")
	c.putPDB("web", 1)
	c.edit("a", overdue, withGrace, deleted)
	c.edit("b", overdue, deleted)
	c.Expect(c.pendingChange()).To(Equal("NodeClaim a is draining"))

	c.putPDB("web", 0)
	c.Expect(c.pendingChange()).To(BeEmpty())
	c.Expect(c.state().AwaitingGrace(c.span.Goal, c.Now())).To(ConsistOf("a"))
	c.span.Stalls = []time.Time{c.Now()}
	c.Wait(time.Second)
	c.Wrote(history.KarpenterUser, "delete", c.pods["a"])
	c.Remove(c.pods["a"])
	c.Remove(c.claims["a"])

	phase, blocker := c.phase(), Blocker{ByPDB, "PodDisruptionBudget shop/web"}
	c.Expect(phase.Blocked).To(ConsistOf(BlockedNode{"a", "general", Draining, false, blocker, "4h"}, BlockedNode{"b", "general", Draining, false, blocker, ""}))
	c.Expect(phase.Removed).To(And(HaveLen(2), HaveEach(HaveField("Reason", Expired))))
	c.Expect(phase).To(And(HaveField("AtOnce", 2), HaveField("Workloads", ConsistOf(And(HaveField("Deleted", 1), HaveField("Evicted", 0))))))
}

func TestABudgetIsNamedOnlyOnceKarpenterHasDeclined(t *testing.T) {
	c := newCluster(t, `[{nodes: "5"}, {nodes: "0"}]`)
	c.edit("a", drifted)
	c.Event(c.pool, history.KarpenterUser, "DisruptionBlocked", "No allowed disruptions for disruption reason Empty due to blocking budget")
	c.Expect(c.pendingChange()).To(Equal("NodeClaim a is drifted"))
	c.Expect(c.phase().Blocked).To(ConsistOf(HaveField("By", ByOther)))

	c.Event(c.pool, history.KarpenterUser, "DisruptionBlocked", "No allowed disruptions for disruption reason Drifted due to blocking budget")
	c.Expect(c.pendingChange()).To(BeEmpty())
	c.Expect(c.phase().Blocked).To(ConsistOf(BlockedNode{"a", "general", Replacement, false, Blocker{ByBudget, `the budget nodes "0" (stdin:1) of NodePool general`}, ""}))
}

func TestAnAnnotationBlocksADriftedNodeOnlyWithoutAGracePeriod(t *testing.T) {
	c := newCluster(t, "[]")
	c.pods["a"].Annotations[karpv1.DoNotDisruptAnnotationKey] = "true"
	c.Put(c.pods["a"])
	c.edit("a", drifted)
	c.Expect(c.phase().Blocked).To(ConsistOf(HaveField("Blocker", Blocker{ByAnnotation, "do-not-disrupt on " + web})))
	c.edit("a", withGrace)
	c.Expect(c.pendingChange()).To(Equal("NodeClaim a is drifted"))
}

func TestAPendingPodIsAPendingChangeUntilKarpenterHasGivenUp(t *testing.T) {
	c := newCluster(t, "[]")
	c.Remove(c.pods["a"])
	c.Expect(c.pendingChange()).To(Equal(web + " has 1 of 2 pods"))
	c.run("c", "")
	c.Event(c.pods["c"], "default-scheduler", "FailedScheduling", "0/2 nodes are available")
	c.Expect(c.pendingChange()).To(Equal("Pod shop/pod-c is pending"))
	c.Event(c.pods["c"], history.KarpenterUser, "FailedScheduling", "limits exceeded")
	c.Expect(c.pendingChange()).To(BeEmpty())
	c.Expect(c.phase().Workloads).To(Equal([]Workload{{Name: web, Replicas: 2, Lowest: 1, Ready: 1, Pending: 1, LongestPending: 2, Why: "limits exceeded"}}))
}

func TestAChangeThatTakesAllOfAWorkloadsPodsIsAnOutage(t *testing.T) {
	c := newCluster(t, "[]")
	setUp, changed := c.span, *c.plan
	setUp.To, c.span.Plan = c.span.From, &changed
	c.Remove(c.pods["a"])
	c.Remove(c.pods["b"])
	c.span.To = c.Now()
	phases, err := Measure(c.History, plan.Stock{}, []Span{setUp, c.span})
	c.Expect(err).NotTo(HaveOccurred())
	c.Expect(phases[1].Workloads).To(ConsistOf(HaveField("Outages", 1)))
}

func TestCostIsCountedFromLaunchToEndAndAnOutageOnlyIfKarpenterCausedIt(t *testing.T) {
	c := newCluster(t, "[]")
	c.Remove(c.pods["a"])
	c.Evict(c.pods["b"], history.KarpenterUser, http.StatusCreated)
	c.Remove(c.pods["b"])
	c.Wait(time.Hour)
	c.Remove(c.claims["a"])
	c.launch("c", karpv1.CapacityTypeSpot)
	c.run("c", "c")
	c.Remove(c.pods["c"])
	c.Wait(time.Hour)
	phase := c.phase()
	c.Expect(phase.Spent).To(HaveKeyWithValue("general", BeNumerically("~", 0.2+0.17, 0.001)))
	c.Expect(phase).To(And(HaveField("Assumed", true), HaveField("Took", BeNumerically("~", 3600, 10)), HaveField("Workloads", ConsistOf(HaveField("Outages", 1)))))
	c.Expect(lo.Map(phase.Samples, func(s Sample, _ int) string { return fmt.Sprint(s.Nodes, " ", s.Available) })).To(Equal([]string{"2 100", "2 50", "2 0", "1 0", "2 0", "2 50", "2 0"}))
}

func TestThinningKeepsADipAndWhatLastsThroughAQuietTime(t *testing.T) {
	const burst = 5 * mostSamples
	samples := lo.Times(2*burst, func(i int) Sample {
		return Sample{Second: float64(i + 86400*(i/(burst+7))), Nodes: i, Available: lo.Ternary(i == 1234, 3.0, 100)}
	})
	g, kept := NewWithT(t), thinned(samples)
	g.Expect(kept).To(ContainElements(samples[0], samples[1234], samples[burst+6], samples[len(samples)-1]))
	g.Expect(len(kept)).To(BeNumerically("<=", mostSamples))
}

func TestACronJobsRunAndItsNodeAreNoChange(t *testing.T) {
	c := newCluster(t, "[]", `{apiVersion: batch/v1, kind: CronJob, metadata: {name: tick}, spec: {schedule: "* * * * *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}`)
	state := c.state()
	before := state.Changes
	c.launch("c", karpv1.CapacityTypeOnDemand)
	tick := &corev1.Pod{ObjectMeta: historytest.Meta("tick"), Spec: corev1.PodSpec{NodeName: "c"}}
	tick.Annotations = map[string]string{plan.WorkloadAnnotation: "CronJob default/tick", plan.RunTimeAnnotation: "30s"}
	c.Put(tick)
	c.edit("a", func(claim *karpv1.NodeClaim) { claim.Status.LastPodEventTime = metav1.NewTime(c.Now()) })
	c.Expect(state.CatchUp(c.History)).To(Succeed())
	c.Expect(state.Changes).To(Equal(before))
	c.Expect(c.pendingChange()).To(BeEmpty())
	c.Expect(c.phase().After.Nodes).To(Equal(2))

	c.span.Running = true
	c.Expect(c.phase().After.Nodes).To(Equal(3), "a duration pays for it")
}

func TestTimersAreWhenKarpenterMayActAgain(t *testing.T) {
	c := newCluster(t, `[{nodes: "0", schedule: "0 9 * * *", duration: 8h, reasons: [Drifted]}]`)
	c.edit("a", drifted)
	c.edit("b", func(claim *karpv1.NodeClaim) { claim.Status.LastPodEventTime = metav1.NewTime(plantest.At) })
	timers := func(goal Goal) map[string]time.Time {
		return c.state().Timers(goal, plantest.At, plantest.At.AddDate(0, 0, 8))
	}
	window := HaveKeyWithValue("a budget of NodePool general to open for Drifted", BeTemporally("==", plantest.At.Add(5*time.Hour)))
	c.Expect(timers(Goal{})).To(And(HaveLen(2), window, HaveKeyWithValue("consolidateAfter to pass on NodeClaim b", BeTemporally("==", plantest.At.Add(time.Minute)))))
	c.Expect(timers(Goal{Paused: true})).To(And(HaveLen(1), window))
	c.Expect(timers(Goal{Frozen: true})).To(BeEmpty())
}
