package plan

import (
	"maps"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/kwok/stages"
)

// WorkloadAnnotation names a pod's workload.
const WorkloadAnnotation = "plumbline.test/workload"

// graceSeconds bounds a pod's grace period, all of which a simulated pod would use.
const graceSeconds = 5

const noVolumes = "its persistent volumes are dropped, so no volume ties its pods to a zone or slows a drain"

// advertised are the resources that a simulated node can have.
var advertised = []corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage,
	awsv1.ResourceNVIDIAGPU, awsv1.ResourceAMDGPU, awsv1.ResourceAWSNeuron, awsv1.ResourceAWSNeuronCore,
}

// simulatePod builds a pod anew from the fields that place it. So no image, command or environment variable of the user's reaches the cluster.
func (m *maker) simulatePod(subject Subject, meta *metav1.ObjectMeta, pod *corev1.PodSpec) {
	note := func(format string, args ...any) { m.substitute(subject, format, args...) }
	noteDropped(pod, note)
	annotations := lo.PickBy(meta.Annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "karpenter.sh/") || key == corev1.PodDeletionCost
	})
	annotations[WorkloadAnnotation] = subject.Object
	*meta = metav1.ObjectMeta{Name: meta.Name, Namespace: meta.Namespace, Labels: meta.Labels, Annotations: annotations}
	containers := func(written []corev1.Container) []corev1.Container {
		return lo.Map(written, func(c corev1.Container, _ int) corev1.Container {
			return corev1.Container{Name: c.Name, Image: stages.Image, Ports: c.Ports, RestartPolicy: c.RestartPolicy, Resources: simulatedResources(c.Resources, note)}
		})
	}
	*pod = corev1.PodSpec{
		Containers: containers(pod.Containers), InitContainers: containers(pod.InitContainers), Resources: pod.Resources,
		NodeSelector: m.words.labels(pod.NodeSelector, note), Affinity: pod.Affinity, Tolerations: pod.Tolerations,
		TopologySpreadConstraints: pod.TopologySpreadConstraints, PriorityClassName: pod.PriorityClassName,
		HostNetwork: pod.HostNetwork, RestartPolicy: pod.RestartPolicy, AutomountServiceAccountToken: new(false),
		TerminationGracePeriodSeconds: new(min(lo.FromPtrOr(pod.TerminationGracePeriodSeconds, graceSeconds), graceSeconds)),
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
	if slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }) {
		note(noVolumes)
	}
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

func simulatedResources(written corev1.ResourceRequirements, note noter) corev1.ResourceRequirements {
	for _, name := range slices.Sorted(maps.Keys(lo.OmitByKeys(lo.Assign(written.Requests, written.Limits), advertised))) {
		note("its request for %s is dropped, as no simulated node has any", name)
	}
	return corev1.ResourceRequirements{Requests: lo.PickByKeys(written.Requests, advertised), Limits: lo.PickByKeys(written.Limits, advertised)}
}
