package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
)

// Claim is a node of the starting fleet, from an exported NodeClaim.
type Claim struct {
	Subject
	Name                             string
	Pool                             *Pool
	InstanceType, Zone, CapacityType string
	// Drifted is what the export says, and Overdue that the node's time was up at the plan's moment.
	Drifted, Overdue bool

	exported exportedClaim
}

type exportedClaim struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ExpireAfter            *karpv1.NillableDuration
		TerminationGracePeriod *metav1.Duration
	}
	Status struct {
		Capacity   corev1.ResourceList
		Conditions []metav1.Condition
	}
}

func (m *maker) addClaims(items []check.Item) {
	for _, item := range items {
		exported := read[exportedClaim](m, item)
		labels, note := exported.Labels, func(format string, args ...any) { m.substitute(subjectOf(item), format, args...) }
		claim := Claim{
			Subject: subjectOf(item), Name: nameOf(item), Pool: m.pool(labels[karpv1.NodePoolLabelKey]), exported: exported,
			InstanceType: labels[corev1.LabelInstanceTypeStable], CapacityType: labels[karpv1.CapacityTypeLabelKey],
			Drifted: meta.IsStatusConditionTrue(exported.Status.Conditions, karpv1.ConditionTypeDrifted),
		}
		if life := lo.FromPtr(exported.Spec.ExpireAfter).Duration; life != nil && !exported.CreationTimestamp.IsZero() {
			claim.Overdue = !exported.CreationTimestamp.Add(*life).After(m.At)
		}
		switch {
		case claim.Pool == nil:
			m.leaveOut(claim.Subject, "its NodePool is not run")
		case claim.InstanceType == "" || claim.CapacityType == "" || labels[corev1.LabelTopologyZone] == "":
			m.leaveOut(claim.Subject, "it has not launched: its labels lack an instance type, a zone or a capacity type")
		case exported.DeletionTimestamp != nil && !claim.Overdue && !claim.Drifted:
			m.leaveOut(claim.Subject, "it was being deleted")
		default:
			claim.Zone = m.words.translate(term{corev1.LabelTopologyZone, []string{labels[corev1.LabelTopologyZone]}}, note).values[0]
			// Where the type is not offered, Stock finds the nearest and says so.
			if t := m.words.translate(term{corev1.LabelInstanceTypeStable, []string{claim.InstanceType}}, func(string, ...any) {}); t.key != "" {
				claim.InstanceType = t.values[0]
			}
			m.claims = append(m.claims, claim)
		}
	}
}

// NodeClaim returns the claim as Karpenter would have made it from the stored pool, but for one offering alone.
func (c Claim) NodeClaim(pool *karpv1.NodePool) *karpv1.NodeClaim {
	claim := pool.Spec.Template.DeepCopy().ToNodeClaim()
	class := claim.Spec.NodeClassRef
	claim.Name = c.Name
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: poolKind.Group + "/v1", Kind: poolKind.Kind, Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true)}}
	claim.Labels = lo.Assign(c.ownLabels(), claim.Labels, map[string]string{karpv1.NodePoolLabelKey: pool.Name, karpv1.NodeClassLabelKey(class.GroupKind()): class.Name})
	claim.Annotations = lo.Assign(claim.Annotations,
		lo.PickByKeys(pool.Annotations, []string{karpv1.NodePoolHashAnnotationKey, karpv1.NodePoolHashVersionAnnotationKey}),
		lo.PickByKeys(c.exported.Annotations, []string{karpv1.DoNotDisruptAnnotationKey}))
	if c.Drifted {
		claim.Annotations[karpv1.NodePoolHashAnnotationKey] = "of-an-earlier-template"
	}
	// A claim keeps the settings that it was launched with, whatever its pool says now.
	claim.Spec.TerminationGracePeriod = c.exported.Spec.TerminationGracePeriod
	if life := c.exported.Spec.ExpireAfter; life != nil && life.Duration == nil {
		claim.Spec.ExpireAfter = *life
	} else if life != nil {
		claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration(max(*life.Duration, shortestLife).String())
	}
	pinned := map[string]string{corev1.LabelInstanceTypeStable: c.InstanceType, corev1.LabelTopologyZone: c.Zone, karpv1.CapacityTypeLabelKey: c.CapacityType}
	claim.Spec.Requirements = lo.Map(slices.Sorted(maps.Keys(pinned)), func(key string, _ int) karpv1.NodeSelectorRequirementWithMinValues {
		return karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{pinned[key]}}
	})
	return claim
}

// ownLabels are those of the pool's requirements that no provider sets.
func (c Claim) ownLabels() map[string]string {
	labels := map[string]string{}
	for _, requirement := range c.Pool.typed.Spec.Template.Spec.Requirements {
		if value, has := c.exported.Labels[requirement.Key]; has && !karpv1.WellKnownLabels.Has(requirement.Key) && karpv1.NormalizedLabels[requirement.Key] == "" {
			labels[requirement.Key] = value
		}
	}
	return labels
}

func (c Claim) offering() string { return fmt.Sprint(c.InstanceType, " in ", c.Zone) }
