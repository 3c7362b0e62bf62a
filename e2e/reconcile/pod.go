package reconcile

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// InPhase wants a pod to be in this phase.
func InPhase(phase corev1.PodPhase) Condition {
	return That("to be "+string(phase), func(pod *corev1.Pod) error {
		if pod.Status.Phase != phase {
			return fmt.Errorf("it is %s", pod.Status.Phase)
		}
		return nil
	})
}

// Scheduled wants a pod to be bound to a Node.
func Scheduled() Condition {
	return That("to be bound to a Node", func(pod *corev1.Pod) error {
		if pod.Spec.NodeName == "" {
			return errors.New("it is not")
		}
		return nil
	})
}

// DisruptionsAllowed wants a PodDisruptionBudget to cover some pods, and to allow this many evictions.
func DisruptionsAllowed(count int32) Condition {
	return StatusThat(fmt.Sprintf("to allow %d disruptions", count), func(pdb *policyv1.PodDisruptionBudget) error {
		if status := pdb.Status; status.ExpectedPods == 0 || status.DisruptionsAllowed != count {
			return fmt.Errorf("it allows %d, with %d of %d pods healthy", status.DisruptionsAllowed, status.CurrentHealthy, status.ExpectedPods)
		}
		return nil
	})
}
