package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/plumbline/plumbline/kwok/stages"
)

const (
	// WorkloadAnnotation names a pod's workload.
	WorkloadAnnotation = "plumbline.test/workload"
	// RunTimeAnnotation is how long a CronJob's pod runs.
	RunTimeAnnotation = "plumbline.test/run-time"
	revisionKey       = "plumbline.test/revision"
)

// shortGraceSeconds bounds a pod's grace period where there are short cuts, as a simulated pod uses all of it.
const shortGraceSeconds = 5

// advertised are the resources that a simulated node can have.
func (m *maker) advertised() []corev1.ResourceName {
	return append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, awsv1.ResourceNVIDIAGPU}, m.target().devices()...)
}

func keptAnnotations(written map[string]string) map[string]string {
	return lo.PickBy(written, func(key, _ string) bool { return domainOf(key) == poolKind.Group || key == corev1.PodDeletionCost })
}

func (m *maker) durationIn(subject Subject, annotations map[string]string, key string, otherwise time.Duration) time.Duration {
	written, given := annotations[key]
	length, err := time.ParseDuration(written)
	if given && (err != nil || length < 0) {
		m.fail(subject, fmt.Errorf("its annotation %s is %q, and not a duration such as 90s", key, written))
	}
	return lo.Ternary(given, length, otherwise)
}

// annotate notes how the pod starts, and a revision that changes with what it runs, so that a new image still rolls it.
func (m *maker) annotate(w *Workload, written map[string]string, pod *corev1.PodSpec) map[string]string {
	runs, ready := fmt.Sprint(lo.PickBy(written, func(key, _ string) bool { return strings.Contains(key, "checksum") })), m.Timing.Ready
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		runs += fmt.Sprintf("%q", slices.Concat([]string{c.Image}, c.Command, c.Args, lo.Map(c.Env, func(v corev1.EnvVar, _ int) string { return v.Name + "=" + v.Value })))
		ready = max(ready, time.Duration(lo.FromPtr(c.StartupProbe).InitialDelaySeconds)*time.Second, time.Duration(lo.FromPtr(c.ReadinessProbe).InitialDelaySeconds)*time.Second)
	}
	annotations := lo.Assign(keptAnnotations(written), map[string]string{WorkloadAnnotation: w.Object.Object})
	if w.Sort == Scheduled {
		annotations[RunTimeAnnotation] = written[RunTimeAnnotation]
	}
	// A Job's template cannot change.
	if w.Sort != Batch {
		annotations[revisionKey] = m.revision(w.Object.Object, runs)
	}
	if !m.ShortCuts {
		w.ReadyAfter = m.durationIn(w.Subject, written, stages.ReadyAfterAnnotation, ready+lo.Ternary(w.Volumes, m.Timing.Attach, 0))
		annotations[stages.ReadyAfterAnnotation] = w.ReadyAfter.String()
	}
	return annotations
}

// simulatePod builds a pod anew from the fields that place it. So no image, command or environment variable of the user's reaches the cluster.
func (m *maker) simulatePod(w *Workload, namespace string, meta *metav1.ObjectMeta, pod *corev1.PodSpec) {
	note := m.noter(w.Subject)
	noteDropped(pod, note)
	volumes, grace := m.volumesOf(w, namespace, pod.Volumes), pod.TerminationGracePeriodSeconds
	if m.ShortCuts {
		grace = new(min(lo.FromPtrOr(grace, shortGraceSeconds), shortGraceSeconds))
	}
	*meta = metav1.ObjectMeta{Name: meta.Name, Namespace: meta.Namespace, Labels: meta.Labels, Annotations: m.annotate(w, meta.Annotations, pod)}
	containers := func(written []corev1.Container) []corev1.Container {
		return lo.Map(written, func(c corev1.Container, _ int) corev1.Container {
			return corev1.Container{Name: c.Name, Image: stages.Image, Ports: c.Ports, RestartPolicy: c.RestartPolicy, Resources: m.simulatedResources(c.Resources, note)}
		})
	}
	*pod = corev1.PodSpec{
		Containers: containers(pod.Containers), InitContainers: containers(pod.InitContainers), Resources: pod.Resources,
		NodeSelector: m.words.labels(pod.NodeSelector, note), Affinity: pod.Affinity, Tolerations: pod.Tolerations,
		TopologySpreadConstraints: pod.TopologySpreadConstraints, PriorityClassName: pod.PriorityClassName,
		HostNetwork: pod.HostNetwork, RestartPolicy: pod.RestartPolicy, AutomountServiceAccountToken: new(false),
		TerminationGracePeriodSeconds: grace, Volumes: volumes,
	}
	if affinity := lo.FromPtr(pod.Affinity).NodeAffinity; affinity != nil {
		required := lo.FromPtr(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
		for i := range required {
			m.words.selectorTerm(&required[i], note)
		}
		for i := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
			m.words.selectorTerm(&affinity.PreferredDuringSchedulingIgnoredDuringExecution[i].Preference, note)
		}
	}
	if pod.PriorityClassName != "" {
		use(m.priorities, pod.PriorityClassName)
	}
}

// noteDropped lists the fields that would have had a say in where a pod runs.
func noteDropped(pod *corev1.PodSpec, note noter) {
	given := map[string]bool{
		"nodeName": pod.NodeName != "", "runtimeClassName": pod.RuntimeClassName != nil, "schedulingGates": len(pod.SchedulingGates) > 0,
		"schedulerName": pod.SchedulerName != "" && pod.SchedulerName != corev1.DefaultSchedulerName, "resourceClaims": len(pod.ResourceClaims) > 0,
	}
	for _, field := range slices.Sorted(maps.Keys(given)) {
		if given[field] {
			note("its pods' %s is dropped", field)
		}
	}
}

func (m *maker) simulatedResources(written corev1.ResourceRequirements, note noter) corev1.ResourceRequirements {
	advertised := m.advertised()
	for _, name := range slices.Sorted(maps.Keys(lo.OmitByKeys(lo.Assign(written.Requests, written.Limits), advertised))) {
		note("its request for %s is dropped, as no simulated node has any", name)
	}
	return corev1.ResourceRequirements{Requests: lo.PickByKeys(written.Requests, advertised), Limits: lo.PickByKeys(written.Limits, advertised)}
}

// requestsOf takes a limit for a request that is not given, as the API server does.
func requestsOf(pod *corev1.PodSpec) corev1.ResourceList {
	whole := &corev1.Pod{Spec: *pod}
	return lo.Assign(resourcehelper.PodLimits(whole, resourcehelper.PodResourcesOptions{}), resourcehelper.PodRequests(whole, resourcehelper.PodResourcesOptions{}))
}
