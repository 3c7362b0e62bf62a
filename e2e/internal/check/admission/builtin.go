package admission

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// builtIns is not client-go's own scheme, to which Karpenter's packages add their kinds.
var builtIns = sync.OnceValue(func() *runtime.Scheme {
	kinds := runtime.NewScheme()
	utilruntime.Must(scheme.AddToScheme(kinds))
	utilruntime.Must(apiextensionsv1.AddToScheme(kinds))
	utilruntime.Must(apiextensionsv1beta1.AddToScheme(kinds))
	return kinds
})

// isBuiltIn is also true of a misspelt group such as "app", since that of a CRD has a dot.
func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || group == aggregationGroup || builtIns().IsGroupRegistered(group)
}

// isMeantForKubernetes is false for the files of other tools that have an apiVersion and a kind, as Skaffold's and kops's do.
func isMeantForKubernetes(object manifest.Object) bool {
	kind := object.Kind
	if _, known := lifetimes()[kind]; known || !isBuiltIn(kind.Group) {
		return known
	}
	if kind.Group == aggregationGroup || builtIns().IsGroupRegistered(kind.Group) {
		return object.Has("metadata")
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(lifetimes())), func(api schema.GroupVersionKind) bool { return api.Kind == kind.Kind })
}

func admitBuiltIn(object manifest.Object, kubernetes string) Verdict {
	if unserved := unservedBuiltIn(object.Kind, kubernetes); unserved != nil {
		return Verdict{Unserved: unserved}
	}
	if !builtIns().Recognizes(object.Kind) {
		return Verdict{NoSchema: true}
	}
	typed, _, invalid := decodeStrictly(object, func() runtime.Object {
		fresh, _ := builtIns().New(object.Kind) // it is recognized
		return fresh
	}, func(owner reflect.Type, path string) bool {
		return isNewerField(owner.Name(), path[strings.LastIndex(path, ".")+1:], kubernetes)
	})
	var errs field.ErrorList
	if named, ok := typed.(metav1.Object); ok {
		errs = metavalidation.ValidateLabels(named.GetLabels(), field.NewPath("metadata", "labels"))
	}
	if pdb, ok := typed.(*policyv1.PodDisruptionBudget); ok {
		errs = append(errs, validatePDB(pdb.Spec)...)
	}
	// A field that did not decode would seem to be missing.
	if len(invalid) == 0 {
		errs = append(errs, slices.DeleteFunc(validateValues(typed, object), func(err *field.Error) bool {
			return object.Field(err.Field).HasPlaceholder && err.Type != field.ErrorTypeRequired
		})...)
	}
	return Verdict{Typed: typed, Errors: slices.Concat(invalid, fieldErrorsOf(errs, object))}
}

func validatePDB(spec policyv1.PodDisruptionBudgetSpec) field.ErrorList {
	path := field.NewPath("spec")
	errs := metavalidation.ValidateLabelSelector(spec.Selector, metavalidation.LabelSelectorValidationOptions{}, path.Child("selector"))
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		errs = append(errs, field.Forbidden(path.Child("maxUnavailable"), "minAvailable and maxUnavailable cannot be both set"))
	}
	for name, amount := range map[string]*intstr.IntOrString{"minAvailable": spec.MinAvailable, "maxUnavailable": spec.MaxUnavailable} {
		if amount == nil {
			continue
		}
		if scaled, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, true); err != nil || scaled < 0 || amount.Type == intstr.String && scaled > 100 {
			errs = append(errs, field.Invalid(path.Child(name), amount.String(), "must be a number from 0 without quotes, or a percentage up to 100%"))
		}
	}
	return errs
}

// PodTemplate decodes as much of a custom kind's template as is a pod's.
func PodTemplate(template manifest.Object) corev1.PodTemplateSpec {
	typed, _, _ := decodeStrictly(template, func() *corev1.PodTemplateSpec { return &corev1.PodTemplateSpec{} }, func(reflect.Type, string) bool { return true })
	return *typed
}
