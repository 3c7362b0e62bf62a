package reconcile

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Tainted wants a Node to have a taint with this key and effect.
func Tainted(taint corev1.Taint) Condition {
	return That("to have the taint "+taint.ToString(), func(node *corev1.Node) error {
		if !hasTaint(node, taint) {
			return errors.New("it does not have it")
		}
		return nil
	})
}

// Untainted wants a Node not to have a taint with this key and effect.
func Untainted(taint corev1.Taint) Condition {
	return That("to be without the taint "+taint.ToString(), func(node *corev1.Node) error {
		if hasTaint(node, taint) {
			return errors.New("it has it")
		}
		return nil
	})
}

func hasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// Advertises wants a Node to have this many of an extended resource, in both capacity and allocatable.
func Advertises(resource corev1.ResourceName, count int64) Condition {
	return offers(fmt.Sprintf("to advertise %d %s", count, resource), resource, count, count)
}

// Allocatable wants a Node to have so many of an extended resource in its capacity, of which only some are allocatable.
func Allocatable(resource corev1.ResourceName, some, of int64) Condition {
	return offers(fmt.Sprintf("to have %d of its %d %s allocatable", some, of, resource), resource, some, of)
}

func offers(wants string, resource corev1.ResourceName, wantAllocatable, wantCapacity int64) Condition {
	return That(wants, func(node *corev1.Node) error {
		capacity, allocatable := node.Status.Capacity[resource], node.Status.Allocatable[resource]
		if capacity.Value() != wantCapacity || allocatable.Value() != wantAllocatable {
			return fmt.Errorf("its capacity is %s and its allocatable is %s", &capacity, &allocatable)
		}
		return nil
	})
}
