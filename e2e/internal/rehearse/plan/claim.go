package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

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
	// Overdue says that the node's time was up at the plan's moment.
	Overdue  bool
	Exported Exported

	exported exportedClaim
}

// Exported is what an export says of a NodeClaim and its Node. A time that it does not give is zero.
type Exported struct {
	Node, InstanceType          string
	Drifted, Deleting, Cordoned bool
	// Protected says that one of the two has the annotation do-not-disrupt.
	Protected bool
	// Starting is why it is not initialized, if it is not.
	Starting string
	// Deadline is when a drain under way is cut short.
	Expires, LastPodEvent, Deadline time.Time
	// Ending are its pods that were being deleted.
	Ending []string
}

type exportedClaim struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ExpireAfter            *karpv1.NillableDuration
		TerminationGracePeriod *metav1.Duration
	}
	Status struct {
		NodeName         string
		Capacity         corev1.ResourceList
		Conditions       []metav1.Condition
		LastPodEventTime metav1.Time
	}
}

func (e exportedClaim) with(node *corev1.Node) Exported {
	exported := Exported{
		Node: e.Status.NodeName, InstanceType: e.Labels[corev1.LabelInstanceTypeStable], LastPodEvent: e.Status.LastPodEventTime.Time,
		Drifted: meta.IsStatusConditionTrue(e.Status.Conditions, karpv1.ConditionTypeDrifted), Deleting: e.DeletionTimestamp != nil,
		Protected: e.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true",
	}
	// Once there is a Node, Karpenter goes by that.
	if node != nil {
		exported.Protected, exported.Cordoned = node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true", node.Spec.Unschedulable
	}
	for _, stage := range []string{karpv1.ConditionTypeInitialized, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeLaunched} {
		switch condition := meta.FindStatusCondition(e.Status.Conditions, stage); {
		case condition == nil:
		case condition.Status != metav1.ConditionTrue:
			exported.Starting = fmt.Sprintf("%s is %s: %s", stage, condition.Status, lo.CoalesceOrEmpty(condition.Message, condition.Reason))
		case exported.LastPodEvent.IsZero():
			exported.LastPodEvent = condition.LastTransitionTime.Time
		}
	}
	if life := lo.FromPtr(e.Spec.ExpireAfter).Duration; life != nil && !e.CreationTimestamp.IsZero() {
		exported.Expires = e.CreationTimestamp.Add(*life)
	}
	if grace := e.Spec.TerminationGracePeriod; grace != nil && exported.Deleting {
		exported.Deadline = e.DeletionTimestamp.Add(grace.Duration)
	}
	return exported
}

// addFleet leaves in m.nodes those that Karpenter does not manage.
func (m *maker) addFleet(claims, nodes []check.Item) {
	m.nodes = map[string]check.Item{}
	for _, item := range nodes {
		if len(claims) == 0 {
			m.leaveOut(subjectOf(item), "a fleet is made from NodeClaims, and the input has none")
		} else {
			m.nodes[item.Name()] = item
		}
	}
	for _, item := range claims {
		exported := read[exportedClaim](m, item)
		labels, note := exported.Labels, m.noter(subjectOf(item))
		node, _ := m.nodes[exported.Status.NodeName].Typed.(*corev1.Node)
		claim := Claim{
			Subject: subjectOf(item), Name: nameOf(item), Pool: m.Pool(labels[karpv1.NodePoolLabelKey]), exported: exported, Exported: exported.with(node),
			InstanceType: labels[corev1.LabelInstanceTypeStable], CapacityType: labels[karpv1.CapacityTypeLabelKey],
		}
		claim.Overdue = !claim.Exported.Expires.IsZero() && !claim.Exported.Expires.After(m.At)
		switch {
		case claim.Pool == nil:
			m.leaveOutClaim(claim, "its NodePool is not run")
		case claim.InstanceType == "" || claim.CapacityType == "" || labels[corev1.LabelTopologyZone] == "":
			m.leaveOutClaim(claim, "it has not launched: its labels lack an instance type, a zone or a capacity type")
		default:
			claim.Zone = m.words.translate(term{corev1.LabelTopologyZone, []string{labels[corev1.LabelTopologyZone]}}, note).values[0]
			// Where the type is not offered, Stock finds the nearest and says so.
			if t := m.words.translate(term{corev1.LabelInstanceTypeStable, []string{claim.InstanceType}}, unsaid); t.key != "" {
				claim.InstanceType = t.values[0]
			}
			m.claims = append(m.claims, claim)
			delete(m.nodes, claim.Exported.Node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.nodes)) {
		m.addOtherNode(name)
	}
}

func (m *maker) leaveOutClaim(claim Claim, reason string) {
	if m.before == nil {
		m.leaveOut(claim.Subject, reason)
		m.Unlaunched = append(m.Unlaunched, claim)
	}
}

// Exported reports whether the plan starts from a fleet.
func (p *Plan) Exported() bool { return len(p.claims) > 0 }

// Claims are those of that fleet, as they were exported.
func (p *Plan) Claims() []Claim { return slices.Clip(p.claims) }

// HasClaim reports whether a NodeClaim is one of that fleet.
func (p *Plan) HasClaim(name string) bool {
	return slices.ContainsFunc(p.claims, func(c Claim) bool { return c.Name == name })
}

// NodeClaim returns the claim as Karpenter would have made it from the stored pool, but for one offering alone.
func (c Claim) NodeClaim(pool *karpv1.NodePool) *karpv1.NodeClaim {
	claim := pool.Spec.Template.DeepCopy().ToNodeClaim()
	class := claim.Spec.NodeClassRef
	claim.Name = c.Name
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: poolKind.Group + "/v1", Kind: poolKind.Kind, Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true)}}
	claim.Labels = lo.Assign(c.ownLabels(), claim.Labels, map[string]string{karpv1.NodePoolLabelKey: pool.Name, karpv1.NodeClassLabelKey(class.GroupKind()): class.Name})
	claim.Annotations = lo.Assign(claim.Annotations, lo.PickByKeys(pool.Annotations, []string{karpv1.NodePoolHashAnnotationKey, karpv1.NodePoolHashVersionAnnotationKey}))
	if c.Exported.Protected {
		claim.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true"
	}
	if c.Exported.Drifted {
		claim.Annotations[karpv1.NodePoolHashAnnotationKey] = "of-an-earlier-template"
	}
	// A claim keeps the settings that it was launched with, whatever its pool says now.
	claim.Spec.TerminationGracePeriod = c.exported.Spec.TerminationGracePeriod
	if life := c.exported.Spec.ExpireAfter; life != nil {
		claim.Spec.ExpireAfter = reprieved(*life)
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
