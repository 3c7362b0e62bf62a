//go:build !no_class_spec

package provider

import (
	"time"

	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
)

// admit returns how long the class's instances take to register. The stock provider checks the class itself.
func admit(class *v1alpha1.KWOKNodeClass) (time.Duration, error) {
	return class.Spec.NodeRegistrationDelay.Duration, nil
}
