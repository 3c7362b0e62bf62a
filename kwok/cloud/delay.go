package cloud

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RegistrationDelayAnnotation stands in for a NodeClass's spec.nodeRegistrationDelay, which older releases lack.
const RegistrationDelayAnnotation = "plumbline.test/registration-delay"

// RegistrationDelayOf reads [RegistrationDelayAnnotation]. A class without it has no delay.
func RegistrationDelayOf(class metav1.Object) (time.Duration, error) {
	delay, err := time.ParseDuration(cmp.Or(class.GetAnnotations()[RegistrationDelayAnnotation], "0s"))
	if err != nil {
		return 0, fmt.Errorf("%w: annotation %s of NodeClass %s: %w", ErrMisconfigured, RegistrationDelayAnnotation, class.GetName(), err)
	}
	return delay, nil
}
