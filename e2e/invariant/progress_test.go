package invariant_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/kwok/cloud"
)

func TestProgress(t *testing.T) {
	type edit = func(*world, *corev1.Pod)
	waiting := func(length time.Duration, edits ...edit) func(*world) {
		return func(w *world) {
			w.status(w.pool).SetTrue("ValidationSucceeded")
			w.status(w.pool).SetTrue("NodeClassReady")
			pod := w.pending("3")
			for _, apply := range edits {
				apply(w, pod)
			}
			w.Put(w.pool)
			w.Put(pod)
			w.idle(length)
		}
	}
	const settled = 41 * time.Second
	requiring := func(key string, operator corev1.NodeSelectorOperator, values ...string) edit {
		return func(w *world, _ *corev1.Pod) {
			spec := &w.pool.Spec.Template.Spec
			spec.Requirements = append(spec.Requirements, karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: operator, Values: values})
		}
	}
	selecting := func(key, value string) edit {
		return func(_ *world, pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
	}
	limited := func(cpus string) edit {
		return func(w *world, _ *corev1.Pod) {
			w.pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse(cpus)}
		}
	}
	otherPoolStarting := func(w *world, _ *corev1.Pod) {
		own := w.pool
		w.newPool("other")
		w.register(w.provision())
		w.pool = own
	}
	judge(t, invariant.Progress, map[string]testCase{
		"a pod that fits":       {waiting(settled), "NodePool pool has room for it on the type c-4x-amd64-linux"},
		"before all is settled": {waiting(settled - 2*time.Second), ""},
		"Karpenter is stopped":  {waiting(settled, func(w *world, _ *corev1.Pod) { w.Add(history.Record{Controller: &history.Controller{}}) }), ""},
		"an unready NodePool": {waiting(settled, func(w *world, _ *corev1.Pod) {
			w.status(w.pool).SetFalse("NodeClassReady", "NodeClassNotFound", "gone")
		}), ""},
		"a static NodePool":              {waiting(settled, func(w *world, _ *corev1.Pod) { w.pool.Spec.Replicas = new(int64(0)) }), ""},
		"only smaller types":             {waiting(settled, requiring(v1alpha1.InstanceCPULabelKey, corev1.NodeSelectorOpLt, "4")), ""},
		"a custom label":                 {waiting(settled, requiring("tier", corev1.NodeSelectorOpIn, "a", "b"), selecting("tier", "b")), "to get a node"},
		"another custom label":           {waiting(settled, requiring("tier", corev1.NodeSelectorOpIn, "a", "b"), selecting("tier", "c")), ""},
		"a label that is the provider's": {waiting(settled, selecting("karpenter.k8s.aws/instance-family", "m5")), ""},
		"within the limit":               {waiting(settled, limited("4")), "to get a node"},
		"beyond the limit":               {waiting(settled, limited("3")), ""},
		"a taint": {waiting(settled, func(w *world, _ *corev1.Pod) {
			w.pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "own", Effect: corev1.TaintEffectNoSchedule}}
		}), ""},
		"a volume": {waiting(settled, func(_ *world, pod *corev1.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
		}), ""},
		"a shortage": {waiting(settled, func(w *world, _ *corev1.Pod) {
			lo.Must0(cloud.Config{Shortages: []cloud.Shortage{{}}}.Annotate(w.class))
			w.Put(w.class)
		}), ""},
		"a node that is starting":             {waiting(settled, otherPoolStarting), ""},
		"a stuck node that could not take it": {waiting(settled, otherPoolStarting, selecting(karpv1.NodePoolLabelKey, "pool")), "to get a node"},
	})
}
