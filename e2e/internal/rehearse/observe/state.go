// Package observe reads from a rehearsal's history what became of its nodes and pods. It needs no cluster.
package observe

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
)

// State is a cluster at one moment.
type State struct {
	plan     *plan.Plan
	machines map[types.UID]machine
	nodes    map[string]node
	pods     map[types.UID]pod
	pdbs     map[types.UID]pdb
	// unready has why each NodePool or NodeClass, by its kind and name, is not ready. It is empty for one that is.
	unready map[string]string
	pools   map[string]types.UID
	failed  map[string]bool
	// lastEvent has the last message of each event that Karpenter gave about an object.
	lastEvent map[eventKey]string

	// Changes counts those that show the cluster to be at work. A status that is only written again is none.
	Changes int
	// Removals counts the NodeClaims that have gone.
	Removals int
	applied  map[types.UID]*history.Change
	err      error
}

// machine is a NodeClaim.
type machine struct {
	ref  history.Ref
	node string
	Offering
	initialized, consolidatable, deleting bool
	// ended says that it has drained and its instance is going, after which it counts against no budget.
	ended     bool
	driftedBy string
	// expires is zero for one that never does. grace is its terminationGracePeriod, or empty.
	expires time.Time
	grace   string
}

type node struct{ tainted, protected bool }

type pod struct {
	ref            history.Ref
	workload, node string
	// labels are as a selector would write them, so that pods can be compared.
	labels                        string
	ready, terminating, protected bool
	daemon                        bool
	// tried says that the scheduler has placed it or failed to, before which Karpenter ignores it.
	tried bool
}

func (p pod) pending() bool   { return p.node == "" && !p.terminating && !p.daemon }
func (p pod) available() bool { return p.ready && !p.terminating }

type pdb struct {
	ref      history.Ref
	selector labels.Selector
	closed   bool
}

type eventKey struct {
	about types.UID
	// reason is the event's, and for one about a budget also the disruption's.
	reason string
}

// NewState returns an empty cluster.
func NewState(p *plan.Plan) *State {
	return &State{
		plan: p, machines: map[types.UID]machine{}, nodes: map[string]node{}, pods: map[types.UID]pod{}, pdbs: map[types.UID]pdb{},
		unready: map[string]string{}, pools: map[string]types.UID{}, failed: map[string]bool{}, lastEvent: map[eventKey]string{}, applied: map[types.UID]*history.Change{},
	}
}

var followedKinds = []string{"EC2NodeClass", "KWOKNodeClass", "NodePool", "NodeClaim", "Node", "Pod", "PodDisruptionBudget", "Job", "Event"}

// CatchUp takes in the newest version of every object.
func (s *State) CatchUp(h *history.History) error {
	for _, kind := range followedKinds {
		for _, ref := range h.Objects(kind) {
			if latest := h.Latest(ref); s.applied[ref.UID] != latest {
				s.applied[ref.UID] = latest
				s.apply(latest)
			}
		}
	}
	return s.err
}

func decoded[T client.Object](s *State, change *history.Change) T {
	object, err := history.As[T](change)
	s.err = cmp.Or(s.err, err)
	return object
}

// put counts an object that came and went between two looks as a change too.
func put[K, V comparable](s *State, into map[K]V, key K, value V, change *history.Change) {
	if earlier, had := into[key]; change.Gone() || !had || earlier != value {
		s.Changes++
	}
	into[key] = value
	if change.Gone() {
		delete(into, key)
	}
}

func (s *State) apply(change *history.Change) {
	ref := change.Ref
	switch ref.Kind {
	case "NodeClaim":
		s.Removals += lo.Ternary(change.Gone(), 1, 0)
		put(s, s.machines, ref.UID, machineOf(ref, decoded[*karpv1.NodeClaim](s, change), change.Common().Status.Conditions), change)
	case "Node":
		n := decoded[*corev1.Node](s, change)
		tainted := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == karpv1.DisruptedTaintKey })
		put(s, s.nodes, ref.Name, node{tainted, n.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true"}, change)
	case "Pod":
		if p := podOf(ref, decoded[*corev1.Pod](s, change)); p.workload != "" {
			put(s, s.pods, ref.UID, p, change)
		}
	case "PodDisruptionBudget":
		typed := decoded[*policyv1.PodDisruptionBudget](s, change)
		if selector, err := metav1.LabelSelectorAsSelector(typed.Spec.Selector); err == nil {
			s.pdbs[ref.UID] = pdb{ref, selector, typed.Status.DisruptionsAllowed == 0}
		}
	case "Job":
		job := decoded[*batchv1.Job](s, change)
		put(s, s.failed, job.Spec.Template.Annotations[plan.WorkloadAnnotation], meta.IsStatusConditionTrue(change.Common().Status.Conditions, string(batchv1.JobFailed)), change)
	case "NodePool":
		s.pools[ref.Name] = ref.UID
		fallthrough
	case "EC2NodeClass", "KWOKNodeClass":
		put(s, s.unready, ref.String(), whyUnready(change), change)
	case "Event":
		if !change.Gone() && bytes.Contains(change.JSON(), []byte(`"karpenter"`)) {
			s.noteEvent(decoded[*corev1.Event](s, change))
		}
	}
}

func machineOf(ref history.Ref, claim *karpv1.NodeClaim, conditions []metav1.Condition) machine {
	m := machine{
		ref: ref, node: claim.Status.NodeName, deleting: claim.DeletionTimestamp != nil,
		Offering: Offering{
			claim.Labels[karpv1.NodePoolLabelKey], claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone], claim.Labels[karpv1.CapacityTypeLabelKey],
		},
		initialized:    meta.IsStatusConditionTrue(conditions, karpv1.ConditionTypeInitialized),
		ended:          meta.IsStatusConditionTrue(conditions, karpv1.ConditionTypeInstanceTerminating),
		consolidatable: meta.IsStatusConditionTrue(conditions, karpv1.ConditionTypeConsolidatable),
	}
	if meta.IsStatusConditionTrue(conditions, karpv1.ConditionTypeDrifted) {
		m.driftedBy = meta.FindStatusCondition(conditions, karpv1.ConditionTypeDrifted).Reason
	}
	if life := claim.Spec.ExpireAfter.Duration; life != nil {
		m.expires = claim.CreationTimestamp.Add(*life)
	}
	if grace := claim.Spec.TerminationGracePeriod; grace != nil {
		m.grace = strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(grace.Duration.String())
	}
	return m
}

func podOf(ref history.Ref, typed *corev1.Pod) pod {
	// Newer releases also take a duration.
	annotation := typed.Annotations[karpv1.DoNotDisruptAnnotationKey]
	limited, _ := time.ParseDuration(annotation)
	return pod{
		ref: ref, workload: typed.Annotations[plan.WorkloadAnnotation], node: typed.Spec.NodeName, labels: labels.Set(typed.Labels).String(),
		ready:       slices.ContainsFunc(typed.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }),
		terminating: typed.DeletionTimestamp != nil, protected: annotation == "true" || limited > 0,
		tried:  typed.Spec.NodeName != "" || slices.ContainsFunc(typed.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }),
		daemon: lo.FromPtr(metav1.GetControllerOfNoCopy(typed)).Kind == "DaemonSet",
	}
}

func whyUnready(change *history.Change) string {
	conditions := change.Common().Status.Conditions
	if meta.IsStatusConditionTrue(conditions, "Ready") {
		return ""
	}
	if cause, found := lo.Find(conditions, func(c metav1.Condition) bool { return c.Type != "Ready" && c.Status == metav1.ConditionFalse }); found {
		return cause.Type + ": " + cause.Message
	}
	return "Karpenter has not found it ready"
}

func (s *State) noteEvent(event *corev1.Event) {
	if cmp.Or(event.Source.Component, event.ReportingController) != history.KarpenterUser {
		return
	}
	key := eventKey{event.InvolvedObject.UID, event.Reason}
	if strings.Contains(event.Message, "blocking budget") {
		key.reason += reasonIn(event.Message)
	}
	s.lastEvent[key] = event.Message
}

// reasonIn finds a reason for disruption in a message, whose case differs between releases.
func reasonIn(message string) string {
	reason, _ := lo.Find([]string{Drifted, Empty, Underutilized, "Unhealthy"}, func(reason string) bool {
		return strings.Contains(strings.ToLower(message), strings.ToLower(reason))
	})
	return reason
}

func (s *State) leaving(m machine) bool { return m.deleting || s.nodes[m.node].tainted }

func (s *State) sortedMachines() []machine {
	machines := lo.Values(s.machines)
	slices.SortFunc(machines, func(a, b machine) int { return cmp.Compare(a.ref.Name, b.ref.Name) })
	return machines
}
