package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// plainClass is for the claims whose StorageClass is not in the input.
const plainClass = "plumbline-zonal"

var (
	storageClassKind = schema.GroupKind{Group: storagev1.GroupName, Kind: "StorageClass"}
	volumeClaimKind  = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	storageKinds     = []schema.GroupKind{storageClassKind, {Kind: "PersistentVolume"}, volumeClaimKind}
)

// sharedStorage matches the provisioners of file systems and buckets, which every zone can reach.
var sharedStorage = regexp.MustCompile(`efs|nfs|file|smb|s3|fsx|blob|gcs|ceph`)

// storage is the input's. A volume of the simulated cluster is made where its first pod runs, and stays in that zone.
type storage struct {
	classes      map[string]*storagev1.StorageClass
	defaultClass string
	// zonal says of each claim, by its namespace and name, whether its volume is.
	zonal   map[string]bool
	objects []Object
}

func (s *storage) isZonal(namespace string, volume corev1.Volume) bool {
	if volume.PersistentVolumeClaim == nil {
		return false
	}
	zonal, given := s.zonal[namespace+"/"+volume.PersistentVolumeClaim.ClaimName]
	return zonal || !given
}

func (m *maker) readStorage(items []check.Item) {
	m.storage = storage{classes: map[string]*storagev1.StorageClass{}, zonal: map[string]bool{}}
	m.addClass(Subject{Object: "StorageClass " + plainClass}, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: plainClass}})
	volumes := map[string]*corev1.PersistentVolume{}
	for _, item := range items {
		switch typed := item.Typed.(type) {
		case *storagev1.StorageClass:
			m.addClass(subjectOf(item), typed)
		case *corev1.PersistentVolume:
			volumes[typed.Name] = typed
		case *corev1.PersistentVolumeClaim:
			m.addVolumeClaim(Subject{item.Position, keyOf(item)}, namespaceOf(item), nameOf(item), typed.Spec, volumes[typed.Spec.VolumeName])
		default:
			m.leaveOut(subjectOf(item), "it does not read as its kind")
		}
	}
}

func (m *maker) addClass(subject Subject, written *storagev1.StorageClass) {
	m.storage.classes[written.Name] = written
	if written.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
		m.storage.defaultClass = written.Name
	}
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: written.Name}, Provisioner: cloud.CSIDriver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
	for _, topology := range written.AllowedTopologies {
		for _, expression := range topology.MatchLabelExpressions {
			if zones := m.zonesIn(expression.Key, expression.Values); len(zones) > 0 {
				class.AllowedTopologies = append(class.AllowedTopologies, corev1.TopologySelectorTerm{
					MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: zones}},
				})
			}
		}
	}
	class.AllowedTopologies = lo.UniqBy(class.AllowedTopologies, func(t corev1.TopologySelectorTerm) string { return t.String() })
	m.storage.objects = append(m.storage.objects, encode(subject, class))
}

// zonesIn knows the label of any driver, as all end alike.
func (m *maker) zonesIn(key string, values []string) []string {
	return lo.Ternary(strings.HasSuffix(key, "/zone"), term{values: values}, term{}).mapped(key, m.words.zone).values
}

// claimSpec is false for a volume that ties no pod to a zone.
func (m *maker) claimSpec(owner string, written corev1.PersistentVolumeClaimSpec) (_ corev1.PersistentVolumeClaimSpec, zonal bool) {
	key := owner + "\n" + lo.FromPtr(written.StorageClassName)
	class := cmp.Or(m.storage.classes[m.claimClasses[key]], m.storage.classes[lo.FromPtrOr(written.StorageClassName, m.storage.defaultClass)], m.storage.classes[plainClass])
	m.claimClasses[key] = class.Name
	shared := slices.Contains(written.AccessModes, corev1.ReadWriteMany) || slices.Contains(written.AccessModes, corev1.ReadOnlyMany) || sharedStorage.MatchString(class.Provisioner)
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &class.Name,
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}, !shared
}

// addVolumeClaim takes the volume that the claim is bound to, if the input has it.
func (m *maker) addVolumeClaim(subject Subject, namespace, name string, written corev1.PersistentVolumeClaimSpec, bound *corev1.PersistentVolume) {
	spec, zonal := m.claimSpec(subject.Object, written)
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}
	if bound != nil {
		var zones []string
		for _, t := range lo.FromPtr(lo.FromPtr(bound.Spec.NodeAffinity).Required).NodeSelectorTerms {
			zones = append(zones, lo.FlatMap(t.MatchExpressions, func(e corev1.NodeSelectorRequirement, _ int) []string { return m.zonesIn(e.Key, e.Values) })...)
		}
		if zonal = len(zones) > 0; zonal {
			claim.Spec.VolumeName = bound.Name
			m.storage.objects = append(m.storage.objects, encode(Subject{subject.Position, "PersistentVolume " + bound.Name}, VolumeFor(claim, bound.Name, zones...)))
		}
	}
	if m.storage.zonal[namespace+"/"+name] = zonal; zonal {
		use(m.namespaces, namespace)
		m.storage.objects = append(m.storage.objects, encode(subject, claim))
	}
}

// staysBound is true if applying a claim leaves it with its class, and so with the volume that an export gives it.
func staysBound(old, applied check.Item) bool {
	const class = "spec.storageClassName"
	return old.Kind.GroupKind() == volumeClaimKind && (!applied.Has(class) || applied.Text(class) == old.Text(class))
}

// VolumeFor returns a claim's volume, which the nodes of some zones can reach, or with none any node.
func VolumeFor(claim *corev1.PersistentVolumeClaim, name string, zones ...string) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests, StorageClassName: lo.FromPtr(claim.Spec.StorageClassName),
		ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: cloud.CSIDriver, VolumeHandle: name}},
	}}
	if len(zones) > 0 {
		in := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: zones}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{in}}}}}
	}
	return volume
}

const notZonal = "a volume that ties its pods to no zone is dropped"

func (m *maker) claimTemplates(w *Workload, written []corev1.PersistentVolumeClaim) (kept []corev1.PersistentVolumeClaim) {
	for _, template := range written {
		if spec, zonal := m.claimSpec(w.Object.Object, template.Spec); zonal {
			kept, w.Volumes = append(kept, corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: template.Name}, Spec: spec}), true
		} else {
			m.substitute(w.Subject, notZonal)
		}
	}
	return kept
}

// volumesOf keeps the volumes that are attached to a node.
func (m *maker) volumesOf(w *Workload, namespace string, written []corev1.Volume) (kept []corev1.Volume) {
	for _, volume := range written {
		var source corev1.VolumeSource
		switch {
		case volume.Ephemeral != nil:
			if spec, zonal := m.claimSpec(w.Object.Object, lo.FromPtr(volume.Ephemeral.VolumeClaimTemplate).Spec); zonal {
				source.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: spec}}
			}
		case volume.PersistentVolumeClaim != nil:
			name := volume.PersistentVolumeClaim.ClaimName
			// A claim that is not in the input is taken for a disk, unless many pods share it.
			if !lo.HasKey(m.storage.zonal, namespace+"/"+name) && w.Sort != Daemon && w.most() <= 1 {
				subject := Subject{w.Position, "PersistentVolumeClaim " + namespace + "/" + name}
				m.substitute(subject, "a zonal one is created, as the input lacks it")
				m.addVolumeClaim(subject, namespace, name, corev1.PersistentVolumeClaimSpec{}, nil)
			}
			if m.storage.zonal[namespace+"/"+name] {
				source.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
			}
		default:
			continue
		}
		if source == (corev1.VolumeSource{}) {
			m.substitute(w.Subject, notZonal)
			continue
		}
		kept, w.Volumes = append(kept, corev1.Volume{Name: volume.Name, VolumeSource: source}), true
	}
	return kept
}
