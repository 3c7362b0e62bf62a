package admission

import (
	"strings"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// values gathers breaches of the server's commonest rules for built-in kinds, which are in no module that can be imported.
// A test holds them against a real API server.
type values struct {
	object manifest.Object
	errs   field.ErrorList
}

func (v *values) require(given bool, path *field.Path) {
	if !given {
		v.errs = append(v.errs, field.Required(path, ""))
	}
}

func (v *values) refuse(wrong bool, path *field.Path, why string) {
	if wrong {
		v.errs = append(v.errs, field.Invalid(path, field.OmitValueType{}, why))
	}
}

// text requires a value in which the rule finds no fault.
func (v *values) text(value string, path *field.Path, rule func(string) []string) {
	if v.require(value != "", path); value != "" {
		for _, why := range lo.Slice(rule(value), 0, 1) {
			v.errs = append(v.errs, field.Invalid(path, value, why))
		}
	}
}

func oneOf[S ~string](v *values, value S, path *field.Path, allowed ...S) {
	switch {
	case lo.Contains(allowed, value):
	case value == "":
		v.require(false, path)
	default:
		v.errs = append(v.errs, field.NotSupported(path, value, lo.Compact(allowed)))
	}
}

func validateValues(typed runtime.Object, object manifest.Object) field.ErrorList {
	v, spec := &values{object: object}, field.NewPath("spec")
	nameRule := validation.IsDNS1123Subdomain
	switch o := typed.(type) {
	case *appsv1.Deployment:
		v.controller(o.Spec.Replicas, o.Spec.Selector, o.Spec.Template, nil)
	case *appsv1.ReplicaSet:
		v.controller(o.Spec.Replicas, o.Spec.Selector, o.Spec.Template, nil)
	case *appsv1.DaemonSet:
		v.controller(nil, o.Spec.Selector, o.Spec.Template, nil)
	case *appsv1.StatefulSet:
		v.controller(o.Spec.Replicas, o.Spec.Selector, o.Spec.Template, o.Spec.VolumeClaimTemplates)
	case *batchv1.Job:
		v.job(o.Spec, spec)
	case *batchv1.CronJob:
		v.text(o.Spec.Schedule, spec.Child("schedule"), scheduleErrors)
		v.job(o.Spec.JobTemplate.Spec, spec.Child("jobTemplate", "spec"))
	case *corev1.Pod:
		v.pod(o.Spec, spec, nil)
	case *corev1.Service:
		nameRule = validation.IsDNS1123Label
		v.service(o.Spec, spec)
	case *corev1.Namespace:
		nameRule = validation.IsDNS1123Label
	case *corev1.PersistentVolumeClaim:
		v.require(len(o.Spec.AccessModes) > 0, spec.Child("accessModes"))
		v.require(lo.HasKey(o.Spec.Resources.Requests, corev1.ResourceStorage), spec.Child("resources", "requests", "storage"))
	case *autoscalingv1.HorizontalPodAutoscaler:
		v.autoscaler(o.Spec.MinReplicas, o.Spec.MaxReplicas)
	case *autoscalingv2.HorizontalPodAutoscaler:
		v.autoscaler(o.Spec.MinReplicas, o.Spec.MaxReplicas)
	case *networkingv1.Ingress:
		v.ingress(o.Spec, spec)
	case *storagev1.StorageClass:
		v.require(o.Provisioner != "", field.NewPath("provisioner"))
	case *rbacv1.RoleBinding, *rbacv1.ClusterRoleBinding:
		nameRule = anyName
		v.require(object.Text("roleRef.kind") != "", field.NewPath("roleRef", "kind"))
		v.require(object.Text("roleRef.name") != "", field.NewPath("roleRef", "name"))
	case *corev1.ConfigMap, *corev1.ServiceAccount:
	default:
		nameRule = anyName
	}
	if named, ok := typed.(metav1.Object); ok && named.GetGenerateName() == "" {
		v.text(named.GetName(), field.NewPath("metadata", "name"), nameRule)
		v.errs = append(v.errs, apivalidation.ValidateAnnotations(named.GetAnnotations(), field.NewPath("metadata", "annotations"))...)
	}
	return v.errs
}

func anyName(string) []string { return nil }

func scheduleErrors(schedule string) []string {
	if strings.Contains(schedule, "TZ") {
		return []string{"cannot use TZ or CRON_TZ in schedule, use timeZone field instead"}
	}
	if _, err := cron.ParseStandard(schedule); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func (v *values) controller(replicas *int32, selector *metav1.LabelSelector, template corev1.PodTemplateSpec, claims []corev1.PersistentVolumeClaim) {
	spec := field.NewPath("spec")
	v.refuse(lo.FromPtr(replicas) < 0, spec.Child("replicas"), "must be greater than or equal to 0")
	v.require(selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0, spec.Child("selector"))
	v.errs = append(v.errs, metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, spec.Child("selector"))...)
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && selector != nil && !v.object.Field("spec.selector").HasPlaceholder {
		v.refuse(!parsed.Matches(labels.Set(template.Labels)), spec.Child("template", "metadata", "labels"), "`selector` does not match template `labels`")
	}
	oneOf(v, template.Spec.RestartPolicy, spec.Child("template", "spec", "restartPolicy"), "", corev1.RestartPolicyAlways)
	v.template(template, spec.Child("template"), claims)
}

func (v *values) job(job batchv1.JobSpec, path *field.Path) {
	oneOf(v, job.Template.Spec.RestartPolicy, path.Child("template", "spec", "restartPolicy"), corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	v.template(job.Template, path.Child("template"), nil)
}

func (v *values) service(service corev1.ServiceSpec, spec *field.Path) {
	v.require(len(service.Ports) > 0 || service.Type == corev1.ServiceTypeExternalName || service.ClusterIP == corev1.ClusterIPNone || lo.Contains(service.ClusterIPs, corev1.ClusterIPNone), spec.Child("ports"))
	for i, port := range service.Ports {
		v.port(port.Port, spec.Child("ports").Index(i).Child("port"))
		v.require(port.Name != "" || len(service.Ports) == 1, spec.Child("ports").Index(i).Child("name"))
	}
}

func (v *values) port(number int32, path *field.Path) {
	v.require(number != 0, path)
	v.refuse(number != 0 && validation.IsValidPortNum(int(number)) != nil, path, "must be between 1 and 65535, inclusive")
}

func (v *values) autoscaler(least *int32, most int32) {
	spec := field.NewPath("spec")
	v.require(v.object.Text("spec.scaleTargetRef.kind") != "", spec.Child("scaleTargetRef", "kind"))
	v.require(v.object.Text("spec.scaleTargetRef.name") != "", spec.Child("scaleTargetRef", "name"))
	v.require(most != 0, spec.Child("maxReplicas"))
	v.refuse(most != 0 && most < lo.FromPtr(least) && !v.object.Field("spec.minReplicas").HasPlaceholder, spec.Child("maxReplicas"), "must be greater than or equal to `minReplicas`")
}

func (v *values) ingress(ingress networkingv1.IngressSpec, spec *field.Path) {
	for i, rule := range ingress.Rules {
		for j, route := range lo.FromPtr(rule.HTTP).Paths {
			v.require(route.PathType != nil, spec.Child("rules").Index(i).Child("http", "paths").Index(j).Child("pathType"))
		}
	}
}
