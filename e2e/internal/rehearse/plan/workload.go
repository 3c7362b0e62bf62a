package plan

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/kwok/gpu"
)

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
	// Scheduled pods are a CronJob's, and come and go.
	Scheduled
)

// Workload is some pods that are alike. Each has [WorkloadAnnotation] with its Object.
type Workload struct {
	Object
	Sort Sort
	// Ordered says that its pods are made one after another, and Named that they get the names that they were exported with.
	Ordered, Named bool
	// Replicas is 0 for a DaemonSet and a CronJob. ScaledDown is what the drill of that name leaves.
	Replicas, ScaledDown int
	// Homes are where the export has its pods.
	Homes []Home
	// ReadyAfter is how long its pods take to turn ready.
	ReadyAfter time.Duration
	// Uneven says that its exported pods differ in their requests.
	Uneven bool
	// Volumes says that its pods have some.
	Volumes bool
	// Schedule is a CronJob's.
	Schedule cron.Schedule

	pod *corev1.PodSpec
	// sized says that its manifest gives its replicas.
	sized   bool
	scaling scaling
}

var workloadKinds = []schema.GroupKind{
	{Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "ReplicaSet"},
	{Kind: "ReplicationController"}, {Group: "batch", Kind: "Job"}, {Group: "batch", Kind: "CronJob"}, {Kind: "Pod"},
}

// serverLabels are added to exported pods and Jobs, and are wrong or refused in new ones.
var serverLabels = []string{"controller-uid", "job-name", batchv1.ControllerUidLabel, batchv1.JobNameLabel, appsv1.DefaultDeploymentUniqueLabelKey}

// Workload returns the one of that name, or nil.
func (p *Plan) Workload(name string) *Workload {
	found, _ := lo.Find(p.Workloads, func(w *Workload) bool { return w.Object.Object == name })
	return found
}

// Has reports whether some workload is of a sort.
func (p *Plan) Has(sort Sort) bool {
	return slices.ContainsFunc(p.Workloads, func(w *Workload) bool { return w.Sort == sort })
}

// HardestFirst has the workloads in an order in which one that fits few nodes comes before one that could take its room.
func (p *Plan) HardestFirst() []*Workload {
	rank := func(w *Workload) []int64 {
		requests := requestsOf(w.pod)
		gpus, picky := requests[gpu.Resource], len(w.pod.NodeSelector) > 0 || w.pod.Affinity != nil || w.Volumes
		return []int64{lo.Ternary[int64](w.Sort == Daemon, 1, 0), gpus.Value(), lo.Ternary[int64](picky, 1, 0), requests.Cpu().MilliValue(), requests.Memory().Value()}
	}
	return slices.SortedStableFunc(slices.Values(p.Workloads), func(a, b *Workload) int { return slices.Compare(rank(b), rank(a)) })
}

func (m *maker) addWorkloads(items, autoscalerItems []check.Item) {
	all, scalers := m.makersAmong(items), m.readAutoscalers(autoscalerItems)
	owners := lo.SliceToMap(lo.FlatMap(items, func(item check.Item, _ int) []string { return ownersOf(item) }), func(key string) (string, bool) { return key, true })
	borrowed := lo.Keyify(lo.Map(items, func(item check.Item, _ int) string { return borrowedBy(item) }))
	m.exportedPods = podsByMaker(items, all)
	homes := map[string][]Home{}
	var orphans []check.Item
	for _, item := range items {
		subject, made := Subject{item.Position, keyOf(item)}, all.of(item)
		object, decoded := item.Typed.(client.Object)
		owner := lo.FirstOrEmpty(ownersOf(item))
		switch isPod := podOf(item) != nil; {
		case !slices.Contains(workloadKinds, item.Kind.GroupKind()):
			m.addCustom(item, all, owners, scalers)
		case !decoded:
			m.doNotRehearse(subject, "it does not read as its kind")
		case hasEnded(item):
			m.leaveOut(subject, "it has ended, or is suspended")
		case isPod && item.Has("metadata.deletionTimestamp"):
			m.homeOf(item)
			m.leaveOut(subject, "it was being deleted")
		case isPod && made != "":
			if all[made].Kind.Kind == "DaemonSet" || all[made].Kind.Kind == "CronJob" {
				continue
			}
			if home, had := m.homeOf(item); had {
				homes[made] = append(homes[made], home)
			}
		case made != "":
			m.leaveOut(subject, "its owner is in the input, and makes its own")
		case isPod && owner == keyFor("Node", item, item.Text("spec.nodeName")):
			m.leaveOut(subject, "it is a static pod")
		case isPod && owner != "":
			orphans = append(orphans, item)
		case lo.HasKey(borrowed, subject.Object):
			m.leaveOut(subject, "a Rollout runs its pods")
		case m.Snapshot && item.Kind.Kind == "CronJob":
		default:
			if home, had := m.homeOf(item); had {
				homes[subject.Object] = []Home{home}
			}
			object, _ = object.DeepCopyObject().(client.Object)
			object.SetNamespace(namespaceOf(item))
			object.SetName(nameOf(item))
			m.add(&Workload{sized: item.Has("spec.replicas")}, subject, object, scalers)
		}
	}
	m.addOrphans(orphans)
	for _, w := range m.Workloads {
		w.Homes = append(w.Homes, homes[w.Object.Object]...)
	}
}

// add takes an object of its own to change.
func (m *maker) add(w *Workload, subject Subject, object client.Object, scalers autoscalers) {
	w.Subject = subject
	object = m.simplify(w, object, scalers)
	meta, pod := kube.PodOf(object)
	if pod == nil || w.most() <= 0 && w.Sort != Daemon && w.Sort != Scheduled {
		m.leaveOut(subject, "it has no pods")
		return
	}
	m.adoptRequests(w, pod)
	m.simulatePod(w, object.GetNamespace(), meta, pod)
	use(m.namespaces, object.GetNamespace())
	w.Object, w.pod = encode(subject, object), pod
	if w.ScaledDown == 0 {
		w.ScaledDown = lo.Ternary(w.Sort == Replicated, (w.Replicas+1)/2, w.Replicas)
	}
	m.Workloads = append(m.Workloads, w)
}

func hasEnded(item check.Item) bool {
	phase := corev1.PodPhase(item.Field("status.phase").Text)
	failed := item.Field("status.failed").Given && !item.Field("status.active").Given
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed || item.Field("spec.suspend").Text == "true" ||
		item.Kind.Kind == "Job" && (item.Field("status.completionTime").Given || failed)
}

func countOf(item check.Item, path string, otherwise int) int {
	count, err := strconv.ParseInt(item.Text(path), 10, 32)
	return lo.Ternary(err == nil, int(count), otherwise)
}

// simplify returns the object with only what decides how many pods it has and how they come back. It shares the pod's template.
func (m *maker) simplify(w *Workload, object client.Object, scalers autoscalers) client.Object {
	meta, note := metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}, m.noter(w.Subject)
	scaled := func(written *int32) *int32 {
		m.size(w, int(lo.FromPtrOr(written, 1)), scalers)
		return new(int32(w.Replicas))
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: scaled(o.Spec.Replicas), Selector: o.Spec.Selector, Template: o.Spec.Template, Strategy: o.Spec.Strategy,
		}}
	case *appsv1.ReplicaSet:
		return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: scaled(o.Spec.Replicas), Selector: o.Spec.Selector, Template: o.Spec.Template}}
	case *corev1.ReplicationController:
		return &corev1.ReplicationController{ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Replicas: scaled(o.Spec.Replicas), Selector: o.Spec.Selector, Template: o.Spec.Template}}
	case *appsv1.StatefulSet:
		claims := m.claimTemplates(w, o.Spec.VolumeClaimTemplates)
		w.Ordered, w.Named = o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement, true
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: scaled(o.Spec.Replicas), Selector: o.Spec.Selector, Template: o.Spec.Template, ServiceName: o.Spec.ServiceName, PodManagementPolicy: o.Spec.PodManagementPolicy,
			VolumeClaimTemplates: claims, Ordinals: o.Spec.Ordinals, UpdateStrategy: o.Spec.UpdateStrategy,
		}}
	case *appsv1.DaemonSet:
		w.Sort = Daemon
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: o.Spec.Selector, Template: o.Spec.Template, UpdateStrategy: o.Spec.UpdateStrategy}}
	case *batchv1.CronJob:
		if !m.ShortCuts {
			return m.cronJob(w, meta, o.Spec)
		}
		note("on the real clock one of its Jobs runs throughout")
		return w.job(meta, o.Spec.JobTemplate.Spec, note)
	case *batchv1.Job:
		note("it runs throughout")
		return w.job(meta, o.Spec, note)
	case *corev1.Pod:
		w.Sort, w.Replicas, meta.Labels, meta.Annotations = Bare, 1, o.Labels, o.Annotations
		if m.Exported() {
			o.Spec.NodeName = ""
		}
		return &corev1.Pod{ObjectMeta: meta, Spec: o.Spec}
	}
	return object
}

func (w *Workload) job(meta metav1.ObjectMeta, spec batchv1.JobSpec, note noter) *batchv1.Job {
	running := min(lo.FromPtrOr(spec.Parallelism, 1), lo.FromPtrOr(spec.Completions, math.MaxInt32))
	w.Sort, w.Replicas = Batch, int(running)
	job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &running, BackoffLimit: spec.BackoffLimit, Template: spec.Template}}
	job.Spec.Template.Labels = lo.OmitByKeys(spec.Template.Labels, serverLabels)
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

func (m *maker) cronJob(w *Workload, meta metav1.ObjectMeta, spec batchv1.CronJobSpec) *batchv1.CronJob {
	job := w.job(meta, spec.JobTemplate.Spec, m.noter(w.Subject)).Spec
	job.Completions, w.Sort, w.Replicas = spec.JobTemplate.Spec.Completions, Scheduled, 0
	var err error
	if w.Schedule, err = parseSchedule(spec.Schedule, lo.FromPtr(spec.TimeZone)); err != nil {
		m.fail(w.Subject, err)
		return &batchv1.CronJob{}
	}
	next := w.Schedule.Next(m.At)
	runs := m.durationIn(w.Subject, job.Template.Annotations, RunTimeAnnotation, min(m.Timing.Job, w.Schedule.Next(next).Sub(next)/2))
	job.Template.Annotations = lo.Assign(job.Template.Annotations, map[string]string{RunTimeAnnotation: runs.String()})
	m.substitute(w.Subject, "each of its pods runs for %s", text.Duration(runs))
	// After a skip in time, the controller then makes up only for a run that would still keep a node busy.
	lately := runs + lo.Max(lo.Map(m.Pools, func(p *Pool, _ int) time.Duration { return lo.FromPtr(p.Spec().Disruption.ConsolidateAfter.Duration) }))
	return &batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{
		Schedule: spec.Schedule, TimeZone: spec.TimeZone, ConcurrencyPolicy: spec.ConcurrencyPolicy, JobTemplate: batchv1.JobTemplateSpec{Spec: job},
		StartingDeadlineSeconds: new(int64(max(lately, time.Minute).Seconds())), SuccessfulJobsHistoryLimit: new(int32(0)), FailedJobsHistoryLimit: new(int32(0)),
	}}
}
