package invariant_test

import (
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const podGrace = 30 * time.Second

func (w *world) wrote(by, verb string, object client.Object) {
	if !w.History.Unaudited {
		w.Wrote(by, verb, object)
	}
}

func (w *world) pod(on *machine, app string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: w.meta("pod")}
	pod.Namespace, pod.Labels = "apps", map[string]string{"app": app, "team": "ours"}
	pod.Spec = corev1.PodSpec{NodeName: on.node.Name, TerminationGracePeriodSeconds: new(int64(podGrace.Seconds()))}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	w.Put(pod)
	return pod
}

func (w *world) pdb(app string, allowed int32) *policyv1.PodDisruptionBudget {
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: w.meta("pdb")}
	pdb.Namespace, pdb.Spec.Selector = "apps", &metav1.LabelSelector{MatchLabels: map[string]string{"app": app, "team": "ours"}}
	w.allow(pdb, allowed)
	return pdb
}

func (w *world) allow(pdb *policyv1.PodDisruptionBudget, allowed int32) {
	pdb.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: pdb.Generation, DisruptionsAllowed: allowed}
	w.Put(pdb)
}

// evict grants an eviction, at the expense of the PDBs that are named.
func (w *world) evict(pod *corev1.Pod, by string, payers ...*policyv1.PodDisruptionBudget) {
	if !w.History.Unaudited {
		w.Evict(pod, by, http.StatusCreated)
	}
	for _, pdb := range payers {
		pdb.Status.DisruptionsAllowed--
		pdb.Status.DisruptedPods = map[string]metav1.Time{pod.Name: *w.stamp(0)}
		w.Put(pdb)
	}
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"})
	w.Put(pod)
	w.terminatePod(pod, podGrace)
}

func (w *world) terminatePod(pod *corev1.Pod, grace time.Duration) {
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = w.stamp(grace), new(int64(grace.Seconds()))
	w.Put(pod)
}

func (w *world) deletePod(pod *corev1.Pod, by string, grace time.Duration) {
	w.terminatePod(pod, grace)
	w.wrote(by, "delete", pod)
}
