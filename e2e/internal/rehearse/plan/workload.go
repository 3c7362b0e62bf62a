package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// placeholderNodes is enough to tell one at a time from all at once.
const placeholderNodes = 3

// Sort is what becomes of a workload's pod once it is evicted.
type Sort int

// The sorts of workload.
const (
	// Replicated pods come back, and can be scaled.
	Replicated Sort = iota
	// Batch pods come back until their Job has failed.
	Batch
	// Bare pods have no owner, and never come back.
	Bare
	// Daemon pods follow the nodes.
	Daemon
)

// Workload is some pods that are alike. Each has [WorkloadAnnotation] with its Object.
type Workload struct {
	Object
	Sort Sort
	// Ordered says that its pods are made one after another.
	Ordered bool
	// Replicas is 0 for a DaemonSet. ScaledDown is what the drill of that name leaves.
	Replicas, ScaledDown int

	pod *corev1.PodSpec
}

var (
	workloadKinds = []schema.GroupKind{
		{Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "ReplicaSet"},
		{Kind: "ReplicationController"}, {Group: "batch", Kind: "Job"}, {Group: "batch", Kind: "CronJob"}, {Kind: "Pod"},
	}
	autoscalerKind = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
)

func namespaceOf(item check.Item) string { return cmp.Or(item.Namespace(), metav1.NamespaceDefault) }

func (m *maker) addWorkloads(items, autoscalers []check.Item) {
	minimums := map[string]int32{}
	for _, item := range autoscalers {
		target := func(field string) string { return item.Field("spec.scaleTargetRef." + field).Text }
		least, _ := strconv.ParseInt(cmp.Or(item.Field("spec.minReplicas").Text, "1"), 10, 32) // any other was refused
		minimums[fmt.Sprintf("%s %s/%s", target("kind"), namespaceOf(item), target("name"))] = int32(least)
		m.leaveOut(subjectOf(item), "no metrics are simulated, so only its minReplicas counts")
	}
	for _, item := range items {
		subject := Subject{item.Position, fmt.Sprintf("%s %s/%s", item.Kind.Kind, namespaceOf(item), nameOf(item))}
		object, decoded := item.Typed.(client.Object)
		if !decoded || hasEnded(item) {
			m.leaveOut(subject, lo.Ternary(decoded, "it has ended, or is suspended", "it does not read as its kind"))
			continue
		}
		object, _ = object.DeepCopyObject().(client.Object)
		note := func(format string, args ...any) { m.substitute(subject, format, args...) }
		workload := &Workload{}
		object = workload.simplify(object, metav1.ObjectMeta{Namespace: namespaceOf(item), Name: nameOf(item)}, minimums[subject.Object], note)
		meta, pod := kube.PodOf(object)
		if pod == nil || workload.Replicas <= 0 && workload.Sort != Daemon {
			m.leaveOut(subject, "it has no pods")
			continue
		}
		m.addWorkload(workload, subject, object, meta, pod)
	}
	if len(m.Workloads) > 0 {
		m.substitute(Subject{}, "no container runs: pods keep only what places them, are ready at once, and take at most %ds to end", graceSeconds)
	}
}

func (m *maker) addWorkload(workload *Workload, subject Subject, object client.Object, meta *metav1.ObjectMeta, pod *corev1.PodSpec) {
	m.simulatePod(subject, meta, pod)
	use(m.namespaces, object.GetNamespace())
	workload.Object, workload.pod = encode(subject, object), pod
	if workload.ScaledDown == 0 {
		workload.ScaledDown = lo.Ternary(workload.Sort == Replicated, (workload.Replicas+1)/2, workload.Replicas)
	}
	m.Workloads = append(m.Workloads, workload)
}

func hasEnded(item check.Item) bool {
	phase := corev1.PodPhase(item.Field("status.phase").Text)
	failed := item.Field("status.failed").Given && !item.Field("status.active").Given
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed || item.Field("spec.suspend").Text == "true" ||
		item.Kind.Kind == "Job" && (item.Field("status.completionTime").Given || failed)
}

// simplify returns the object with only what decides how many pods it has and how they come back. It shares the pod's template.
func (w *Workload) simplify(object client.Object, meta metav1.ObjectMeta, minimum int32, note noter) client.Object {
	scaled := func(written *int32) *int32 {
		replicas := lo.FromPtrOr(written, 1)
		if replicas < minimum {
			note("it has %d replicas, the minimum of its autoscaler", minimum)
		}
		w.Replicas = int(max(replicas, minimum))
		return new(int32(w.Replicas))
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: scaled(o.Spec.Replicas), Selector: o.Spec.Selector, Template: o.Spec.Template}}
	case *appsv1.ReplicaSet:
		return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: scaled(o.Spec.Replicas), Selector: o.Spec.Selector, Template: o.Spec.Template}}
	case *corev1.ReplicationController:
		return &corev1.ReplicationController{ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Replicas: scaled(o.Spec.Replicas), Selector: o.Spec.Selector, Template: o.Spec.Template}}
	case *appsv1.StatefulSet:
		w.Ordered = o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
		if len(o.Spec.VolumeClaimTemplates) > 0 {
			note(noVolumes)
		}
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: scaled(o.Spec.Replicas), Selector: o.Spec.Selector, Template: o.Spec.Template, ServiceName: o.Spec.ServiceName, PodManagementPolicy: o.Spec.PodManagementPolicy,
		}}
	case *appsv1.DaemonSet:
		w.Sort = Daemon
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: o.Spec.Selector, Template: o.Spec.Template}}
	case *batchv1.CronJob:
		note("one of its Jobs runs throughout")
		return w.job(meta, o.Spec.JobTemplate.Spec, note)
	case *batchv1.Job:
		note("it runs throughout")
		return w.job(meta, o.Spec, note)
	case *corev1.Pod:
		if owner := metav1.GetControllerOf(o); owner != nil {
			note("it runs as a pod with no owner, as the input lacks its %s", owner.Kind)
		}
		w.Sort, w.Replicas, meta.Labels, meta.Annotations = Bare, 1, o.Labels, o.Annotations
		return &corev1.Pod{ObjectMeta: meta, Spec: o.Spec}
	}
	return object
}

func (w *Workload) job(meta metav1.ObjectMeta, spec batchv1.JobSpec, note noter) *batchv1.Job {
	running := min(lo.FromPtrOr(spec.Parallelism, 1), lo.FromPtrOr(spec.Completions, math.MaxInt32))
	w.Sort, w.Replicas = Batch, int(running)
	job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &running, BackoffLimit: spec.BackoffLimit, Template: spec.Template}}
	// The server adds these to an exported Job, and refuses them in a new one.
	job.Spec.Template.Labels = lo.OmitByKeys(spec.Template.Labels, []string{"controller-uid", "job-name", batchv1.ControllerUidLabel, batchv1.JobNameLabel})
	// Under a failure policy a Job waits for a pod to reach a phase, which a simulated one that is evicted never does.
	if policy := spec.PodFailurePolicy; policy != nil {
		note("its podFailurePolicy is dropped, but for a rule that ignores evictions")
		if slices.ContainsFunc(policy.Rules, func(rule batchv1.PodFailurePolicyRule) bool {
			return rule.Action == batchv1.PodFailurePolicyActionIgnore && len(rule.OnPodConditions) > 0
		}) {
			job.Spec.BackoffLimit = new(int32(math.MaxInt32))
		}
	}
	return job
}

// addPlaceholderWorkloads gives nodes to a pool that none of the user's pods could run on, so that the drills have something to try.
func (m *maker) addPlaceholderWorkloads() {
	users := lo.Reject(m.Workloads, func(w *Workload, _ int) bool { return w.Sort == Daemon })
	needs := lo.Map(users, func(w *Workload, _ int) *placement.Pod { return placement.PodOf(w.pod) })
	for _, pool := range m.Pools {
		if pool.typed.Spec.Replicas != nil || slices.ContainsFunc(needs, pool.offers.CanRun) {
			continue
		}
		nodes := cmp.Or(lo.CountBy(m.claims, func(c Claim) bool { return c.Pool == pool }), placeholderNodes)
		m.substitute(pool.Subject, "no workload of the input fits it, so it gets a placeholder Deployment with one pod on each of %d nodes", nodes)
		deployment := placeholderFor(pool, nodes)
		m.addWorkload(&Workload{Replicas: nodes, ScaledDown: 1}, Subject{pool.Position, "Deployment " + Namespace + "/" + pool.Name},
			deployment, &deployment.Spec.Template.ObjectMeta, &deployment.Spec.Template.Spec)
	}
}

func placeholderFor(pool *Pool, nodes int) *appsv1.Deployment {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool.Name}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: pool.Name},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(nodes)), Selector: selector, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
			Spec: corev1.PodSpec{
				NodeSelector: map[string]string{karpv1.NodePoolLabelKey: pool.Name},
				Tolerations: lo.Map(pool.typed.Spec.Template.Spec.Taints, func(taint corev1.Taint, _ int) corev1.Toleration {
					return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists}
				}),
				Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selector, TopologyKey: corev1.LabelHostname}},
				}},
				Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}}}},
			},
		}},
	}
}
