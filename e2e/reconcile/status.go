package reconcile

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
)

// True wants a status condition to be True for the current generation.
func True(conditionType string) Condition { return statusIs(conditionType, metav1.ConditionTrue) }

// False wants a status condition to be False for the current generation.
func False(conditionType string) Condition { return statusIs(conditionType, metav1.ConditionFalse) }

// Unknown wants a status condition to be Unknown for the current generation.
func Unknown(conditionType string) Condition { return statusIs(conditionType, metav1.ConditionUnknown) }

func statusIs(conditionType string, want metav1.ConditionStatus) Condition {
	return statusCondition(fmt.Sprintf("to have %s=%s", conditionType, want), conditionType,
		func(c *metav1.Condition) bool { return c.Status == want })
}

// Reason wants a status condition to give this reason for the current generation.
func Reason(conditionType, reason string) Condition {
	return statusCondition(fmt.Sprintf("to give the reason %s for %s", reason, conditionType), conditionType,
		func(c *metav1.Condition) bool { return c.Reason == reason })
}

// Message wants a status condition's message for the current generation to contain a text, in any case.
func Message(conditionType, text string) Condition {
	return statusCondition(fmt.Sprintf("to say %q in %s", text, conditionType), conditionType,
		func(c *metav1.Condition) bool { return containsFold(c.Message, text) })
}

// HasCondition wants a status condition to be listed, whatever its value and generation.
func HasCondition(conditionType string) Condition {
	return statusCondition("to have a "+conditionType+" condition", conditionType, func(*metav1.Condition) bool { return true }).WithoutGeneration()
}

func statusCondition(wants, conditionType string, accept func(*metav1.Condition) bool) Condition {
	find := func(change *history.Change) *metav1.Condition {
		return meta.FindStatusCondition(change.Common().Status.Conditions, conditionType)
	}
	return Condition{
		wants: wants,
		state: func(change *history.Change) error {
			switch found := find(change); {
			case found == nil:
				return fmt.Errorf("it has no %s condition", conditionType)
			case !accept(found):
				return fmt.Errorf("it has %s=%s, reason %q, message %q", found.Type, found.Status, found.Reason, found.Message)
			}
			return nil
		},
		// Karpenter reports observedGeneration on each condition; most other kinds, once on the status.
		current: func(change *history.Change) error {
			object, observed := change.Common(), find(change).ObservedGeneration
			if observed == 0 {
				observed = object.Status.ObservedGeneration
			}
			if observed == 0 {
				return fmt.Errorf("for %s of this %s %w", conditionType, change.Ref.Kind, ErrNoObservedGeneration)
			}
			if observed != object.Generation {
				return stale(observed, object.Generation)
			}
			return nil
		},
	}
}

// StatusThat is [That] for a status with one status.observedGeneration, such as a Deployment's: it must be current.
func StatusThat[T client.Object](wants string, check func(T) error) Condition {
	c := That(wants, check)
	c.current = func(change *history.Change) error {
		object := change.Common()
		if object.Generation == 0 {
			return fmt.Errorf("for this %s %w", change.Ref.Kind, ErrNoObservedGeneration)
		}
		if object.Status.ObservedGeneration != object.Generation {
			return stale(object.Status.ObservedGeneration, object.Generation)
		}
		return nil
	}
	return c
}

// HasStatusGeneration wants status.observedGeneration to be set, whatever its value.
func HasStatusGeneration() Condition {
	return Condition{wants: "to have status.observedGeneration", state: func(change *history.Change) error {
		if change.Common().Status.ObservedGeneration == 0 {
			return errors.New("it has none")
		}
		return nil
	}}
}
