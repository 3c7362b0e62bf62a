// Package observe reads from a rehearsal's history what became of its nodes and pods. It needs no cluster.
package observe

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// used has the nodes that have had a pod which is neither a daemon's nor a CronJob's.
	used map[string]bool
	// passing says that a node which is not used comes and goes with CronJobs, and so is no part of the fleet.
	passing bool
	// lastEvent has the last message of each event that Karpenter gave about an object.
	lastEvent map[eventKey]string

	// Changes counts those that show the cluster to be at work. A status that is only written again is none, and nor is a CronJob's run.
	Changes int
	// Removals counts the NodeClaims that have gone.
	Removals int
	applied  map[types.UID]*history.Change
	err      error
}

const nominated = "Nominated"

type eventKey struct {
	about types.UID
	// reason is the event's, and for one about a budget also the disruption's.
	reason string
}

// NewState returns an empty cluster.
func NewState(p *plan.Plan) *State {
	return &State{
		plan: p, used: map[string]bool{}, passing: p.Has(plan.Scheduled), machines: map[types.UID]machine{}, nodes: map[string]node{}, pods: map[types.UID]pod{}, pdbs: map[types.UID]pdb{},
		unready: map[string]string{}, pools: map[string]types.UID{}, failed: map[string]bool{}, lastEvent: map[eventKey]string{}, applied: map[types.UID]*history.Change{},
	}
}

// Follow has the state go by the plan that is applied from now on.
func (s *State) Follow(p *plan.Plan) { s.plan, s.passing = p, s.passing || p.Has(plan.Scheduled) }

// lasts is false for a node that only CronJobs have used.
func (s *State) lasts(m machine) bool {
	pool := s.plan.Pool(m.Pool)
	return !s.passing || s.used[m.node] || s.plan.HasClaim(m.ref.Name) || pool != nil && pool.Spec().Replicas != nil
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

// put reports a change, which an object that came and went between two looks is too.
func put[K, V comparable](into map[K]V, key K, value V, gone bool) (changed bool) {
	earlier, had := into[key]
	into[key] = value
	if gone {
		delete(into, key)
	}
	return gone || !had || earlier != value
}

func (s *State) count(changed bool) { s.Changes += lo.Ternary(changed, 1, 0) }

func (s *State) staysUp(node string) bool {
	return !s.passing || lo.SomeBy(lo.Values(s.machines), func(m machine) bool { return m.node == node && s.lasts(m) })
}

// comesAndGoes is true of a CronJob's pod, and of a daemon on a node that is there for such pods.
func (s *State) comesAndGoes(p pod) bool { return p.brief || p.daemon && !s.staysUp(p.node) }

func (s *State) apply(change *history.Change) {
	ref := change.Ref
	switch ref.Kind {
	case "NodeClaim":
		m := machineOf(ref, decoded[*karpv1.NodeClaim](s, change), change.Common().Status.Conditions)
		s.Removals += lo.Ternary(change.Gone() && s.lasts(m), 1, 0)
		if earlier, had := s.machines[ref.UID]; had {
			earlier.rest = m.rest
			s.machines[ref.UID] = earlier
		}
		s.count(put(s.machines, ref.UID, m, change.Gone()) && s.lasts(m))
	case "Node":
		n := decoded[*corev1.Node](s, change)
		tainted := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == karpv1.DisruptedTaintKey })
		seen := node{tainted, n.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true", amountsOf(n.Status.Allocatable)}
		s.count(put(s.nodes, ref.Name, seen, change.Gone()) && s.staysUp(ref.Name))
	case "Pod":
		typed := decoded[*corev1.Pod](s, change)
		if p := podOf(ref, typed); p.workload != "" {
			if p.node != "" && !p.brief && !p.daemon {
				s.used[p.node] = true
			}
			ended := change.Gone() || typed.Status.Phase == corev1.PodSucceeded || typed.Status.Phase == corev1.PodFailed
			s.count(put(s.pods, ref.UID, p, ended) && !s.comesAndGoes(p))
		}
	case "PodDisruptionBudget":
		typed := decoded[*policyv1.PodDisruptionBudget](s, change)
		if selector, err := metav1.LabelSelectorAsSelector(typed.Spec.Selector); err == nil {
			status := pdbStatus{typed.Status.DisruptionsAllowed, typed.Status.CurrentHealthy, typed.Status.DesiredHealthy, typed.Status.ExpectedPods}
			s.pdbs[ref.UID] = pdb{ref, selector, status, lo.FromPtr(typed.Spec.UnhealthyPodEvictionPolicy) == policyv1.AlwaysAllow}
		}
		if change.Gone() {
			delete(s.pdbs, ref.UID)
		}
	case "Job":
		if annotations := decoded[*batchv1.Job](s, change).Spec.Template.Annotations; !lo.HasKey(annotations, plan.RunTimeAnnotation) {
			s.count(put(s.failed, annotations[plan.WorkloadAnnotation], meta.IsStatusConditionTrue(change.Common().Status.Conditions, string(batchv1.JobFailed)), change.Gone()))
		}
	case "NodePool":
		s.pools[ref.Name] = ref.UID
		fallthrough
	case "EC2NodeClass", "KWOKNodeClass":
		s.count(put(s.unready, ref.String(), whyUnready(change), change.Gone()))
	case "Event":
		if !change.Gone() && bytes.Contains(change.JSON(), []byte(`"karpenter"`)) {
			s.noteEvent(decoded[*corev1.Event](s, change))
		}
	}
}

func (s *State) noteEvent(event *corev1.Event) {
	if cmp.Or(event.Source.Component, event.ReportingController) != history.KarpenterUser {
		return
	}
	key := eventKey{event.InvolvedObject.UID, event.Reason}
	if strings.Contains(event.Message, "blocking budget") {
		key.reason += reasonIn(event.Message)
	}
	// A nomination comes and goes, and would hide a cause that lasts.
	if strings.Contains(event.Message, "is nominated") {
		key.reason = nominated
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
