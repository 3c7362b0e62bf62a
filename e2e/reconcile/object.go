package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
)

// That makes a condition on an object's state. Wants completes "expected Node x ...";
// check returns nil if the object meets it, and otherwise an error that says what it is like instead.
func That[T client.Object](wants string, check func(T) error) Condition {
	return Condition{wants: wants, state: func(change *history.Change) error {
		object, err := history.As[T](change)
		if err != nil {
			return misuse(fmt.Errorf("%q: %w", wants, err))
		}
		return check(object)
	}}
}

// Not wants an object to exist, and not to be in a state. It is about a version; what must never happen is for [Never].
func Not(c Condition) Condition {
	return Condition{wants: "not " + c.wants, state: func(change *history.Change) error {
		if c.state == nil || c.after != nil || c.timeout != 0 || c.times != 0 {
			return misuse(fmt.Errorf("%q: Not applies only to a condition on an object's state, without modifiers", c))
		}
		if err := c.state(change); err != nil {
			return onlyMisuse(err)
		}
		return errors.New("the opposite is so")
	}}
}

// Deleted wants an object to be gone from the API. A deletionTimestamp is not enough.
func Deleted() Condition {
	return Condition{wants: "to be gone", ofDeletion: true, state: func(change *history.Change) error {
		switch object := change.Common(); {
		case change.Gone():
			return nil
		case object.DeletionTimestamp == nil:
			return errors.New("nothing has deleted it")
		case len(object.Finalizers) > 0:
			return fmt.Errorf("%w: %s", ErrHeldByFinalizer, strings.Join(object.Finalizers, ", "))
		}
		return errors.New("it is still terminating")
	}}
}

// Deleting wants an object's deletion to have begun: it has a deletionTimestamp, or is gone.
func Deleting() Condition {
	return Condition{wants: "to be deleted", ofDeletion: true, state: func(change *history.Change) error {
		if change.Common().DeletionTimestamp == nil && !change.Gone() {
			return errors.New("it has no deletionTimestamp")
		}
		return nil
	}}
}

// HasFinalizer wants an object to exist with this finalizer.
func HasFinalizer(finalizer string) Condition {
	return Condition{wants: "to have the finalizer " + finalizer, state: func(change *history.Change) error {
		if finalizers := change.Common().Finalizers; !slices.Contains(finalizers, finalizer) {
			return fmt.Errorf("its finalizers are %q", finalizers)
		}
		return nil
	}}
}

// HasLabel wants a label with this value.
func HasLabel(key, value string) Condition {
	return hasEntry("label", key, value, func(object *history.Common) map[string]string { return object.Labels })
}

// Annotated wants an annotation with this value.
func Annotated(key, value string) Condition {
	return hasEntry("annotation", key, value, func(object *history.Common) map[string]string { return object.Annotations })
}

func hasEntry(noun, key, value string, entries func(*history.Common) map[string]string) Condition {
	return Condition{wants: fmt.Sprintf("to have the %s %s=%s", noun, key, value), state: func(change *history.Change) error {
		switch got, ok := entries(change.Common())[key]; {
		case !ok:
			return fmt.Errorf("it has no %s %s", noun, key)
		case got != value:
			return fmt.Errorf("it has %s=%s", key, got)
		}
		return nil
	}}
}

// HasAnnotation wants an annotation, whatever its value.
func HasAnnotation(key string) Condition {
	return Condition{wants: "to have the annotation " + key, state: func(change *history.Change) error {
		if _, ok := change.Common().Annotations[key]; !ok {
			return fmt.Errorf("it has no annotation %s", key)
		}
		return nil
	}}
}
