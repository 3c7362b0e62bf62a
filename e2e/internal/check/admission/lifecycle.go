package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
)

const aggregationGroup = "apiregistration.k8s.io"

// span is the minor versions of Kubernetes that have something: from the first, and before the second, unless that is 0.
type span struct{ since, removed uint }

func (s span) has(minor uint) bool { return minor >= s.since && (s.removed == 0 || minor < s.removed) }

// unrecorded has the APIs of which k8s.io/api 1.35 says nothing: their types are gone, have no dates, or came later.
var unrecorded = map[string]span{
	"extensions/v1beta1 PodSecurityPolicy":                           {0, 16},
	"policy/v1beta1 PodSecurityPolicy":                               {0, 25},
	"apiregistration.k8s.io/v1beta1 APIService":                      {0, 22},
	"apiregistration.k8s.io/v1 APIService":                           {},
	"batch/v2alpha1 CronJob":                                         {0, 21},
	"node.k8s.io/v1alpha1 RuntimeClass":                              {0, 24},
	"rbac.authorization.k8s.io/v1alpha1 ClusterRole":                 {0, 23},
	"rbac.authorization.k8s.io/v1alpha1 ClusterRoleBinding":          {0, 23},
	"rbac.authorization.k8s.io/v1alpha1 Role":                        {0, 23},
	"rbac.authorization.k8s.io/v1alpha1 RoleBinding":                 {0, 23},
	"scheduling.k8s.io/v1alpha1 PriorityClass":                       {0, 23},
	"scheduling.k8s.io/v1alpha1 Workload":                            {35, 36},
	"admissionregistration.k8s.io/v1 MutatingAdmissionPolicy":        {36, 0},
	"admissionregistration.k8s.io/v1 MutatingAdmissionPolicyBinding": {36, 0},
	"resource.k8s.io/v1alpha3 ResourcePoolStatusRequest":             {36, 0},
	"resource.k8s.io/v1beta2 DeviceTaintRule":                        {36, 0},
	"scheduling.k8s.io/v1alpha2 PodGroup":                            {36, 37},
	"scheduling.k8s.io/v1alpha2 Workload":                            {36, 37},
	"certificates.k8s.io/v1 ClusterTrustBundle":                      {37, 0},
	"certificates.k8s.io/v1 PodCertificateRequest":                   {37, 0},
	"resource.k8s.io/v1 DeviceTaintRule":                             {37, 0},
	"scheduling.k8s.io/v1alpha3 CompositePodGroup":                   {37, 0},
	"scheduling.k8s.io/v1alpha3 PodGroup":                            {37, 0},
	"scheduling.k8s.io/v1alpha3 Workload":                            {37, 0},
	"scheduling.k8s.io/v1beta1 PodGroup":                             {37, 0},
	"scheduling.k8s.io/v1beta1 Workload":                             {37, 0},
	"storagemigration.k8s.io/v1 StorageVersionMigration":             {37, 0},
}

// newerFields has, by Go type, the fields of users' manifests that came after k8s.io/api 1.35, and the version that brought each.
var newerFields = map[string]uint{
	"CSIDriverSpec.preventPodSchedulingIfMissing": 36, "PodSpec.schedulingGroup": 36,

	"ClusterTrustBundleProjection.user": 37, "ConfigMapVolumeSource.defaultUser": 37, "DeviceRequest.derivedAttributes": 37,
	"DeviceSubRequest.derivedAttributes": 37, "DownwardAPIVolumeFile.user": 37, "DownwardAPIVolumeSource.defaultUser": 37,
	"EmptyDirVolumeSource.mode": 37, "ExactDeviceRequest.derivedAttributes": 37, "GRPCAction.mode": 37, "HTTPGetAction.protocol": 37,
	"JobSpec.scheduling": 37, "KeyToPath.user": 37, "NodeSpec.podPreemptionPolicy": 37, "PodCertificateProjection.user": 37,
	"PodSpec.evictionResponders": 37, "ProjectedVolumeSource.defaultUser": 37, "SecretVolumeSource.defaultUser": 37,
	"ServiceAccountTokenProjection.user": 37, "VolumeMount.bindMountOptions": 37,
}

func minorOf(kubernetes string) uint { return version.MustParseGeneric(kubernetes).Minor() }

func isNewerField(owner, name, kubernetes string) bool {
	since, listed := newerFields[owner+"."+name]
	return listed && minorOf(kubernetes) >= since
}

// lifetimes has every built-in API, by the dates that are generated into its type where there are any.
var lifetimes = sync.OnceValue(func() map[schema.GroupVersionKind]span {
	spans := map[schema.GroupVersionKind]span{}
	for kind := range builtIns().AllKnownTypes() {
		object, _ := builtIns().New(kind) // it is known
		if _, named := object.(metav1.Object); !named {
			continue
		}
		var lifetime span
		if dated, ok := object.(interface{ APILifecycleIntroduced() (major, minor int) }); ok {
			_, minor := dated.APILifecycleIntroduced()
			lifetime.since = uint(minor)
		}
		if dated, ok := object.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
			_, minor := dated.APILifecycleRemoved()
			lifetime.removed = uint(minor)
		}
		spans[kind] = lifetime
	}
	for name, lifetime := range unrecorded {
		apiVersion, kind, _ := strings.Cut(name, " ")
		spans[schema.FromAPIVersionAndKind(apiVersion, kind)] = lifetime
	}
	return spans
})

// unservedBuiltIn is nil for an API that this Kubernetes has.
func unservedBuiltIn(kind schema.GroupVersionKind, kubernetes string) *Unserved {
	minor := minorOf(kubernetes)
	lifetime, known := lifetimes()[kind]
	if known && lifetime.has(minor) {
		return nil
	}
	served := slices.DeleteFunc(slices.Collect(maps.Keys(lifetimes())), func(api schema.GroupVersionKind) bool {
		return !lifetimes()[api].has(minor) || known && api.Kind != kind.Kind
	})
	slices.SortFunc(served, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.Group, b.Group) })
	unserved := &Unserved{Removed: known && minor >= lifetime.since, Instead: closestAPI(kind, served)}
	switch {
	case unserved.Removed:
		unserved.Problem = fmt.Sprintf("Kubernetes removed %s in 1.%d", APIName(kind), lifetime.removed)
	case known:
		unserved.Problem = fmt.Sprintf("Kubernetes has %s only from 1.%d", APIName(kind), lifetime.since)
	default:
		unserved.Problem = fmt.Sprintf("Kubernetes 1.%d has no %s", minor, APIName(kind))
	}
	return unserved
}
