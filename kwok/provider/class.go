//go:build !no_class_spec

package provider

import (
	"cmp"
	"time"

	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// admit returns how long the class's instances take to register. The stock provider checks the class itself.
func admit(class *v1alpha1.KWOKNodeClass) (time.Duration, error) {
	annotated, err := cloud.RegistrationDelayOf(class)
	return cmp.Or(class.Spec.NodeRegistrationDelay.Duration, annotated), err
}
