package invariant

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

// These types hold only the fields that an invariant reads, as decoding is most of the cost of a check.

type metadata struct {
	Labels, Annotations                  map[string]string
	Finalizers                           []string
	Generation                           int64
	CreationTimestamp, DeletionTimestamp time.Time
	DeletionGracePeriodSeconds           int64
	OwnerReferences                      []struct{ Kind string }
}

func (m *metadata) deleting() bool { return !m.DeletionTimestamp.IsZero() }

func (m *metadata) ownedBy(kind string) bool {
	return slices.Contains(m.OwnerReferences, struct{ Kind string }{kind})
}

type condition struct {
	Type, Reason, Message string
	Status                metav1.ConditionStatus
	ObservedGeneration    int64
	LastTransitionTime    time.Time
}

type conditions []condition

// get returns the zero condition for a type that is absent.
func (cs conditions) get(conditionType string) condition {
	for _, c := range cs {
		if c.Type == conditionType {
			return c
		}
	}
	return condition{}
}

func (cs conditions) isTrue(conditionType string) bool {
	return cs.get(conditionType).Status == metav1.ConditionTrue
}

type classRef struct{ Kind, Name string }

type anyObject struct {
	Metadata metadata
	Status   struct{ Conditions conditions }
}

type poolObject struct {
	Metadata metadata
	Spec     struct {
		Replicas   *int64
		Disruption struct{ Budgets []karpv1.Budget }
		Template   struct {
			Spec struct{ NodeClassRef classRef }
		}
	}
	Status struct{ Conditions conditions }
}

type claimObject struct {
	Metadata metadata
	Spec     struct {
		NodeClassRef           classRef
		ExpireAfter            string
		TerminationGracePeriod *metav1.Duration
		Taints                 []corev1.Taint
	}
	Status struct {
		ProviderID string
		Conditions conditions
	}
}

type nodeObject struct {
	ref      history.Ref
	change   *history.Change
	Metadata metadata
	Spec     struct {
		ProviderID    string
		Taints        []corev1.Taint
		Unschedulable bool
	}
	Status struct{ Conditions conditions }
}

func (n *nodeObject) tainted() bool {
	return n != nil && slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&karpv1.DisruptedNoScheduleTaint) })
}

func (n *nodeObject) ready() bool { return n != nil && n.Status.Conditions.isTrue(ready) }

type podObject struct {
	Metadata metadata
	Spec     struct {
		NodeName                      string
		TerminationGracePeriodSeconds int64
		Tolerations                   []corev1.Toleration
	}
	Status struct {
		Phase             corev1.PodPhase
		NominatedNodeName string
		Conditions        conditions
	}
}

type pdbObject struct {
	Metadata metadata
	Spec     struct{ Selector *metav1.LabelSelector }
	Status   struct {
		ObservedGeneration                                 int64
		DisruptionsAllowed, CurrentHealthy, DesiredHealthy int
		DisruptedPods                                      map[string]string
	}
}

type bufferObject struct {
	Status struct{ Replicas int }
}

type eventObject struct{ Reason, Message string }

func decode[T any](change *history.Change) *T {
	object := new(T)
	// The history has checked the syntax, and the API server the types.
	_ = json.Unmarshal(change.JSON(), object)
	return object
}
