package invariant

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// supply knows some of the machines that each NodeClass can launch. It need not know all, as progress asks only whether one of them would do.
type supply struct {
	offerings map[classRef][]offering
}

func newSupply() supply { return supply{offerings: map[classRef][]offering{}} }

type offering struct {
	labels                map[string]string
	capacity, allocatable corev1.ResourceList
}

func (o offering) String() string {
	return fmt.Sprintf("the type %s (%s, %s)", o.labels[corev1.LabelInstanceTypeStable], o.labels[karpv1.CapacityTypeLabelKey], o.labels[corev1.LabelTopologyZone])
}

// classChanged forgets what the NodeClass has launched, which it may no longer. What the kwok provider offers is known.
func (r *run) classChanged(change *history.Change, meta *metadata) {
	class := classRef{change.Ref.Kind, change.Ref.Name}
	if r.class.UID == "" {
		r.class = change.Ref
	}
	delete(r.offerings, class)
	if config, err := cloud.ConfigOf(&metav1.ObjectMeta{Annotations: meta.Annotations}); err == nil && class.Kind == "KWOKNodeClass" && !change.Gone() {
		r.offerings[class] = simulatedOfferings(config.Shortages)
	}
}

func simulatedOfferings(shortages []cloud.Shortage) (offerings []offering) {
	var shapes []gpu.Type
	for _, cpus := range []int64{1, 2, 4, 8, 16} {
		shapes = append(shapes, gpu.Type{Name: fmt.Sprintf("c-%dx-amd64-linux", cpus), CPUs: cpus, MemoryGiB: 2 * cpus})
	}
	for _, shape := range append(shapes, gpu.Types()...) {
		sized := func(milliCPU, bytes int64) corev1.ResourceList {
			return corev1.ResourceList{
				corev1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(bytes, resource.BinarySI),
				gpu.Resource: *resource.NewQuantity(shape.GPUs, resource.DecimalSI),
			}
		}
		for _, place := range lo.CrossJoin2([]string{"test-zone-a", "test-zone-b", "test-zone-c", "test-zone-d"}, []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot}) {
			if slices.ContainsFunc(shortages, func(s cloud.Shortage) bool { return s.Covers(shape.Name, place.A, place.B) }) {
				continue
			}
			offerings = append(offerings, offering{
				labels: map[string]string{
					corev1.LabelInstanceTypeStable: shape.Name, corev1.LabelTopologyZone: place.A, karpv1.CapacityTypeLabelKey: place.B,
					corev1.LabelOSStable: string(corev1.Linux), corev1.LabelArchStable: karpv1.ArchitectureAmd64,
					kwokv1.InstanceFamilyLabelKey: shape.Name[:1], kwokv1.InstanceCPULabelKey: strconv.FormatInt(shape.CPUs, 10),
				},
				capacity: sized(shape.CPUs*1000, shape.MemoryGiB<<30), allocatable: sized(shape.CPUs*1000-100, shape.MemoryGiB<<30-10<<20),
			})
		}
	}
	return offerings
}

// noteOffering learns from another provider's on-demand node that there are more like it, until a launch fails.
func (r *run) noteOffering(m *machine) {
	class, labels := m.claim.Spec.NodeClassRef, m.claim.Metadata.Labels
	if class.Kind == "KWOKNodeClass" || labels[karpv1.CapacityTypeLabelKey] != karpv1.CapacityTypeOnDemand {
		return
	}
	known := lo.PickByKeys(labels, []string{corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, karpv1.CapacityTypeLabelKey, corev1.LabelOSStable, corev1.LabelArchStable})
	if !slices.ContainsFunc(r.offerings[class], func(o offering) bool { return maps.Equal(o.labels, known) }) {
		status := decode[karpv1.NodeClaim](m.change).Status
		r.offerings[class] = append(r.offerings[class], offering{known, status.Capacity, status.Allocatable})
	}
}

func (r *run) noteFailedLaunch(m *machine) {
	if class := m.claim.Spec.NodeClassRef; class.Kind != "KWOKNodeClass" {
		delete(r.offerings, class)
	}
}
