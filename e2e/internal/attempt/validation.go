package attempt

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// Validation makes a field that this release's CRD lacks an error, rather than silently dropped.
// Our type for the simulated cloud's class always sends a spec, which older ones lack: it may go if the annotation says the same.
func Validation(object client.Object) client.FieldValidation {
	if class, simulated := object.(*v1alpha1.KWOKNodeClass); simulated {
		if delay, err := cloud.RegistrationDelayOf(class); err == nil && (class.Spec.NodeRegistrationDelay.Duration == delay || class.Spec == v1alpha1.KWOKNodeClassSpec{}) {
			return metav1.FieldValidationIgnore
		}
	}
	return metav1.FieldValidationStrict
}
