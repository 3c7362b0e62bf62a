//go:build no_class_spec

package provider

import (
	"errors"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// admit answers as later stock providers do, which read the class at a launch, so that every release meets the same cloud.
func admit(class *v1alpha1.KWOKNodeClass) (time.Duration, error) {
	if class.UID == "" {
		return 0, cloudprovider.NewInsufficientCapacityError(errors.New("the NodeClass does not exist"))
	}
	if ready := class.StatusConditions().Get(status.ConditionReady); ready.IsFalse() {
		return 0, cloudprovider.NewNodeClassNotReadyError(errors.New(ready.Message))
	}
	return cloud.RegistrationDelayOf(class)
}
