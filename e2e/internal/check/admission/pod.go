package admission

import (
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (v *values) template(template corev1.PodTemplateSpec, path *field.Path, claims []corev1.PersistentVolumeClaim) {
	v.errs = append(v.errs, metavalidation.ValidateLabels(template.Labels, path.Child("metadata", "labels"))...)
	v.pod(template.Spec, path.Child("spec"), claims)
}

// pod takes a StatefulSet's claims, which its containers may mount too.
func (v *values) pod(pod corev1.PodSpec, path *field.Path, claims []corev1.PersistentVolumeClaim) {
	volumes := lo.SliceToMap(claims, func(claim corev1.PersistentVolumeClaim) (string, bool) { return claim.Name, true })
	for i, volume := range pod.Volumes {
		v.text(volume.Name, path.Child("volumes").Index(i).Child("name"), validation.IsDNS1123Label)
		volumes[volume.Name] = true
	}
	v.require(len(pod.Containers) > 0, path.Child("containers"))
	names := map[string]bool{}
	for i, container := range pod.Containers {
		v.container(container, path.Child("containers").Index(i), names, volumes)
	}
	for i, container := range pod.InitContainers {
		v.container(container, path.Child("initContainers").Index(i), names, volumes)
	}
	v.errs = append(v.errs, metavalidation.ValidateLabels(pod.NodeSelector, path.Child("nodeSelector"))...)
	for i, toleration := range pod.Tolerations {
		at := path.Child("tolerations").Index(i)
		// Lt and Gt are behind a gate.
		oneOf(v, toleration.Operator, at.Child("operator"), "", corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt)
		oneOf(v, toleration.Effect, at.Child("effect"), "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
		v.refuse(toleration.Key == "" && toleration.Operator != corev1.TolerationOpExists, at.Child("operator"), "operator must be Exists when `key` is empty")
		v.refuse(toleration.Value != "" && toleration.Operator == corev1.TolerationOpExists, at.Child("value"), "value must be empty when `operator` is 'Exists'")
	}
	for i, spread := range pod.TopologySpreadConstraints {
		at := path.Child("topologySpreadConstraints").Index(i)
		v.refuse(spread.MaxSkew < 1, at.Child("maxSkew"), "must be greater than zero")
		v.require(spread.TopologyKey != "", at.Child("topologyKey"))
		oneOf(v, spread.WhenUnsatisfiable, at.Child("whenUnsatisfiable"), corev1.DoNotSchedule, corev1.ScheduleAnyway)
	}
	v.affinity(lo.FromPtr(pod.Affinity), path.Child("affinity"))
}

func (v *values) container(container corev1.Container, path *field.Path, names, volumes map[string]bool) {
	v.text(container.Name, path.Child("name"), validation.IsDNS1123Label)
	v.refuse(names[container.Name], path.Child("name"), "another container has this name")
	names[container.Name] = container.Name != ""
	v.require(container.Image != "", path.Child("image"))
	for i, port := range container.Ports {
		v.port(port.ContainerPort, path.Child("ports").Index(i).Child("containerPort"))
	}
	for i, variable := range container.Env {
		v.require(variable.Name != "", path.Child("env").Index(i).Child("name"))
	}
	for i, mount := range container.VolumeMounts {
		at := path.Child("volumeMounts").Index(i)
		v.require(mount.MountPath != "", at.Child("mountPath"))
		v.refuse(!volumes[mount.Name], at.Child("name"), "the pod has no volume of this name")
	}
	if v.object.Field(path.Child("resources").String()).HasPlaceholder {
		return
	}
	for name, request := range container.Resources.Requests {
		at := path.Child("resources", "requests").Key(string(name))
		limit, limited := container.Resources.Limits[name]
		if isExtended := strings.Contains(string(name), "/") && !strings.Contains(string(name), "kubernetes.io/"); isExtended {
			v.refuse(!limited || request.Cmp(limit) != 0, at, "must be equal to the limit of this resource")
		} else {
			v.refuse(limited && request.Cmp(limit) > 0, at, "must be less than or equal to the limit of this resource")
		}
	}
}

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (v *values) affinity(affinity corev1.Affinity, path *field.Path) {
	node := lo.FromPtr(affinity.NodeAffinity)
	if required := node.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		at := path.Child("nodeAffinity", requiredTerms, "nodeSelectorTerms")
		v.require(len(required.NodeSelectorTerms) > 0, at)
		for i, term := range required.NodeSelectorTerms {
			v.nodeTerm(term, at.Index(i))
		}
	}
	for i, preferred := range node.PreferredDuringSchedulingIgnoredDuringExecution {
		at := path.Child("nodeAffinity", preferredTerms).Index(i)
		v.weight(preferred.Weight, at)
		v.nodeTerm(preferred.Preference, at.Child("preference"))
	}
	with, apart := lo.FromPtr(affinity.PodAffinity), lo.FromPtr(affinity.PodAntiAffinity)
	v.podTerms(with.RequiredDuringSchedulingIgnoredDuringExecution, with.PreferredDuringSchedulingIgnoredDuringExecution, path.Child("podAffinity"))
	v.podTerms(apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution, path.Child("podAntiAffinity"))
}

func (v *values) weight(weight int32, term *field.Path) {
	v.refuse(weight < 1 || weight > 100, term.Child("weight"), "must be in the range 1-100")
}

func (v *values) nodeTerm(term corev1.NodeSelectorTerm, path *field.Path) {
	for i, expression := range term.MatchExpressions {
		at := path.Child("matchExpressions").Index(i)
		v.require(expression.Key != "", at.Child("key"))
		switch expression.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			v.require(len(expression.Values) > 0, at.Child("values"))
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			v.refuse(len(expression.Values) > 0, at.Child("values"), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			v.refuse(len(expression.Values) != 1, at.Child("values"), "must be a single value when `operator` is 'Lt' or 'Gt'")
		default:
			v.refuse(true, at.Child("operator"), "must be In, NotIn, Exists, DoesNotExist, Gt or Lt")
		}
	}
}

func (v *values) podTerms(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm, path *field.Path) {
	for i, term := range required {
		v.require(term.TopologyKey != "", path.Child(requiredTerms).Index(i).Child("topologyKey"))
	}
	for i, term := range preferred {
		v.weight(term.Weight, path.Child(preferredTerms).Index(i))
		v.require(term.PodAffinityTerm.TopologyKey != "", path.Child(preferredTerms).Index(i).Child("podAffinityTerm", "topologyKey"))
	}
}
