package invariant_test

import (
	"net/http"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

// pending makes a pod that kube-scheduler has found no node for.
func (w *world) pending(cpu string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: w.meta("pod")}
	pod.Namespace = "apps"
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}}}
	w.refuse(pod, "no nodes available")
	return pod
}

func (w *world) refuse(pod *corev1.Pod, message string) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message}}
	w.Put(pod)
}

func (w *world) bind(pod *corev1.Pod, to *machine) {
	pod.Spec.NodeName, pod.Status.Conditions = to.node.Name, nil
	w.Put(pod)
}

// provision is a launch that the audit log shows to be Karpenter's.
func (w *world) provision(pods ...*corev1.Pod) *machine {
	m := w.launch("")
	w.Wrote(karpenter, "create", m.claim)
	for _, pod := range pods {
		w.Event(pod, karpenter, "Nominated", "Pod should schedule on: nodeclaim/"+m.claim.Name)
	}
	return m
}

// idle lets time pass, with a record at its end.
func (w *world) idle(length time.Duration) {
	w.Wait(length)
	w.Add(history.Record{Call: &history.Call{}})
}

func TestScheduled(t *testing.T) {
	const noPorts, skewed = "1 node(s) didn't have free ports", "1 node(s) didn't match pod topology spread constraints"
	refused := func(message string, then func(*world, *machine, *corev1.Pod)) func(*world) {
		return func(w *world) {
			first, second := w.pending("1000"), w.pending("1000")
			m := w.initialize(w.provision(first, second))
			w.bind(first, m)
			w.refuse(second, message)
			then(w, m, second)
			w.idle(25 * time.Second)
		}
	}
	nothing := func(*world, *machine, *corev1.Pod) {}
	starting := func(w *world, _ *machine, _ *corev1.Pod) { w.provision() }
	judge(t, invariant.Scheduled, map[string]testCase{
		"it stays pending": {refused(noPorts, nothing), "didn't have free ports\", and it was still pending"},
		"it gets a second node": {refused(noPorts, func(w *world, _ *machine, pod *corev1.Pod) {
			w.Wait(brief)
			w.bind(pod, w.initialize(w.provision()))
		}), "it went to the later NodeClaim"},
		"the next try succeeds":     {refused(noPorts, func(w *world, m *machine, pod *corev1.Pod) { w.Wait(brief); w.bind(pod, m) }), ""},
		"another pod took its room": {refused(noPorts, func(w *world, m *machine, _ *corev1.Pod) { w.pod(m, "other") }), ""},
		"the node is tainted": {refused(noPorts, func(w *world, m *machine, _ *corev1.Pod) {
			m.node.Spec.Taints = []corev1.Taint{{Key: "foreign", Effect: corev1.TaintEffectNoSchedule}}
			w.Put(m.node)
		}), ""},
		"a DaemonSet came later":         {refused(noPorts, func(w *world, _ *machine, _ *corev1.Pod) { w.Put(&appsv1.DaemonSet{ObjectMeta: w.meta("daemons")}) }), ""},
		"its spread is not met":          {refused(skewed, nothing), "topology spread"},
		"its spread awaits another node": {refused(skewed, starting), ""},
		"kube-scheduler has not tried":   {func(w *world) { w.initialize(w.provision(w.pending("1000"))); w.idle(25 * time.Second) }, ""},
	})
}

func TestFits(t *testing.T) {
	launched := func(cpu, tier string) func(*world) {
		return func(w *world) {
			m := w.provision()
			m.claim.OwnerReferences, m.claim.Labels["tier"] = []metav1.OwnerReference{{Kind: "NodePool"}}, tier
			m.claim.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{
				{Key: "tier", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"2"}}, {Key: "tier", Operator: karpv1.NodeSelectorOpLte, Values: []string{"3"}},
			}
			m.claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
			m.claim.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
			w.register(m)
		}
	}
	judge(t, invariant.Fits, map[string]testCase{
		"it fits":               {launched("2", "3"), ""},
		"it is too small":       {launched("1900m", "3"), "1900m allocatable"},
		"an excluded value":     {launched("2", "2"), "tier NotIn"},
		"a value out of bounds": {launched("2", "4"), "tier Lte"},
	})
}

func TestLivePool(t *testing.T) {
	launchAfter := func(wait time.Duration, launch func(*world)) func(*world) {
		return func(w *world) {
			w.pool.DeletionTimestamp = w.stamp(0)
			w.Put(w.pool)
			w.Wait(wait)
			launch(w)
		}
	}
	provision := func(w *world) { w.provision() }
	judge(t, invariant.LivePool, map[string]testCase{
		"for a deleted NodePool": {launchAfter(long, provision), "11s after the deletion of NodePool pool"},
		"within the lag":         {launchAfter(brief, provision), ""},
		"by a user":              {launchAfter(long, func(w *world) { w.launch("") }), ""},
		"within a held watch": {launchAfter(long, func(w *world) {
			w.Add(history.Record{Fault: &history.Fault{Until: w.Now().Add(long), Stale: true}})
			w.provision()
		}), ""},
		"for its successor": {launchAfter(long, func(w *world) { w.Remove(w.pool); w.newPool("pool"); w.provision() }), ""},
	})
}

func TestValidRequests(t *testing.T) {
	answered := func(by string, code int32, message string) func(*world) {
		return func(w *world) {
			w.Add(history.Record{Request: &history.Request{User: by, Verb: "patch", Object: history.RefOf(w.pool), Code: code, Message: message, Answered: w.Now()}})
		}
	}
	forced := func(release string, grace int64) func(*world) {
		return func(w *world) {
			w.History.Release = release
			pod := history.Ref{Kind: "Pod", Name: "gone"}
			w.Add(history.Record{Request: &history.Request{User: karpenter, Verb: "delete", Object: pod, Code: http.StatusOK, GracePeriodSeconds: &grace, Answered: w.Now()}})
		}
	}
	judge(t, invariant.ValidRequests, map[string]testCase{
		"an invalid patch":                     {answered(karpenter, http.StatusUnprocessableEntity, "status.nodes: Invalid value"), "422: status.nodes: Invalid value"},
		"a user's":                             {answered(user, http.StatusUnprocessableEntity, "Invalid value"), ""},
		"a conflict":                           {answered(karpenter, http.StatusConflict, "the object has been modified"), ""},
		"a race":                               {answered(karpenter, http.StatusUnprocessableEntity, "no new finalizers can be added if the object is being deleted"), ""},
		"no grace":                             {forced("v1.15.2", 0), "gracePeriodSeconds 0"},
		"a second of grace":                    {forced("v1.15.2", 1), ""},
		"no grace, on a release with that bug": {forced("v1.12.0", -3), ""},
	})
}
