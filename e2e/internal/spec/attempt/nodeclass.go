package attempt

import (
	"context"
	"errors"
	"fmt"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/kwok/aws"
)

// NodeClassName is the node class that pools use unless they name another.
const NodeClassName = "default"

// NodeClass returns the default node class of the cluster's provider.
// On AWS, that of a spec which names the simulated world's types and zones leads to those, and to their overhead.
func (o Owner) NodeClass() client.Object {
	if o.AWS == nil {
		return &v1alpha1.KWOKNodeClass{ObjectMeta: metav1.ObjectMeta{Name: NodeClassName}}
	}
	class := aws.NodeClass(NodeClassName)
	if config := (Config{Needs: o.Needs}); config.Declares(capability.SimulatedWorld) && !config.Declares(capability.SimulatedAWS) {
		class.Spec.SubnetSelectorTerms = []awsv1.SubnetSelectorTerm{{Tags: aws.Tags{aws.WorldTag: aws.ClusterName}}}
		class.Spec.Kubelet = &awsv1.KubeletConfiguration{
			KubeReserved: map[string]string{string(corev1.ResourceCPU): "100m", string(corev1.ResourceMemory): "10Mi"},
			EvictionHard: map[string]string{"memory.available": "0"},
		}
	}
	return class
}

// AWS returns the simulated AWS, or nil on another provider.
func (a *Attempt) AWS() *aws.Client {
	owner, _ := a.Terms.(Owner)
	return owner.AWS
}

// UnimplementedCall finds a call that the simulated AWS refused as beyond it. The provider exits if one fails as it starts.
func UnimplementedCall(ctx context.Context, simulator *aws.Client) error {
	if simulator == nil {
		return nil
	}
	calls, err := simulator.Calls(ctx, 0)
	for _, call := range calls {
		if call.Unsupported != "" {
			return fmt.Errorf("the simulated AWS cannot play %s: %s", call.Name(), call.Unsupported)
		}
	}
	return err
}

// awaitClassReady puts a spec on AWS where it is on kwok, whose class is ready as it is created.
func (a *Attempt) awaitClassReady(ctx context.Context) error {
	if a.AWS() == nil {
		return nil
	}
	return kube.Poll(ctx, "the node class to be ready", housekeepingTimeout/2, func(ctx context.Context) error {
		// A call that the simulator cannot play is the likeliest cause, and has ended the recording.
		if _, err := a.Recorder.Sync(ctx); err != nil {
			return err
		}
		class := &awsv1.EC2NodeClass{}
		if err := a.API.Get(ctx, client.ObjectKeyFromObject(a.NodeClass), class); err != nil {
			return err
		}
		ready := false
		for _, condition := range class.Status.Conditions {
			ready = ready || condition.Type == "Ready"
			if condition.Status != metav1.ConditionTrue {
				return fmt.Errorf("it has %s=%s: %s", condition.Type, condition.Status, condition.Message)
			}
		}
		if !ready {
			return errors.New("it has no condition Ready")
		}
		return nil
	})
}
