package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/kwok/aws"
)

// AWS is a spec's handle on the simulated AWS. Like the Scenario's, its methods return no errors.
type AWS struct {
	s      *Scenario
	client *aws.Client
}

// AWS is for a spec that needs [SimulatedAWS].
func (s *Scenario) AWS() *AWS {
	ginkgo.GinkgoHelper()
	s.require(SimulatedAWS)
	return &AWS{s, awsprovider.ClientOf(s.attempt.Cluster.Cloud())}
}

// NodeClass names the spec's NodeClass, for an edit or a wait. It begins as [aws.NodeClass] makes it, and Ready.
func (a *AWS) NodeClass() *awsv1.EC2NodeClass {
	class := a.s.attempt.NodeClass
	return &awsv1.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: class.GetName(), UID: class.GetUID()}}
}

// Steer changes the account. Nothing tells the controller, which sees the change when its cache next runs out.
func (a *AWS) Steer(ctx context.Context, changes ...aws.Change) history.Mark {
	ginkgo.GinkgoHelper()
	mark := a.s.now(ctx, "the change in AWS")
	a.must(a.client.Steer(ctx, changes...))
	return mark
}

// Notify puts a message on the interruption queue.
func (a *AWS) Notify(ctx context.Context, notice aws.Notice) history.Mark {
	ginkgo.GinkgoHelper()
	mark := a.s.now(ctx, fmt.Sprintf("the %s notice", notice.Kind))
	a.must(a.client.Notify(ctx, notice))
	return mark
}

// Plant launches an instance behind the controller's back. One that is left at the spec's end is a leak.
func (a *AWS) Plant(ctx context.Context, stray aws.Stray) aws.Instance {
	ginkgo.GinkgoHelper()
	a.s.attempt.NoteSteps()
	instance, err := a.client.Plant(ctx, stray)
	a.must(err)
	return instance
}

// Terminate ends an instance behind the controller's back.
func (a *AWS) Terminate(ctx context.Context, id string) history.Mark {
	ginkgo.GinkgoHelper()
	mark := a.s.now(ctx, "the termination of "+id)
	a.must(a.client.Terminate(ctx, id))
	return mark
}

// InstanceTypes returns the catalogue, by name.
func (a *AWS) InstanceTypes(ctx context.Context) []aws.InstanceType {
	ginkgo.GinkgoHelper()
	types, err := a.client.InstanceTypes(ctx)
	a.must(err)
	return types
}

// Instances returns every instance of the spec, ended or not, in the order of their launch.
func (a *AWS) Instances(ctx context.Context) []aws.Instance {
	ginkgo.GinkgoHelper()
	instances, err := a.client.Instances(ctx)
	a.must(err)
	return instances
}

// InstanceOf returns the instance that a launched claim names, as it is now.
func (a *AWS) InstanceOf(ctx context.Context, claim *karpv1.NodeClaim) aws.Instance {
	ginkgo.GinkgoHelper()
	instances, id := a.Instances(ctx), a.s.Latest(ctx, claim).Status.ProviderID
	i := slices.IndexFunc(instances, func(instance aws.Instance) bool { return instance.ProviderID() == id })
	if i < 0 {
		a.must(namesNoInstance(claim, id))
	}
	return instances[i]
}

// Calls returns the controller's calls of an action, such as CreateFleet, from the mark until now. The zero mark is the spec's start.
func (a *AWS) Calls(ctx context.Context, action string, since history.Mark) (calls []aws.Call) {
	ginkgo.GinkgoHelper()
	a.s.now(ctx, "")
	a.must(a.s.attempt.Recorder.Wait(ctx, func(h *history.History) bool {
		calls = callsIn(h, action, since)
		return true
	}))
	return calls
}

// AwaitCall waits for the first call of an action, from the mark on, that matches. What completes "a call of the action that ...".
func (a *AWS) AwaitCall(ctx context.Context, action string, since history.Mark, what string, matches func(aws.Call) bool) (call aws.Call) {
	ginkgo.GinkgoHelper()
	a.s.awaitCluster(ctx, fmt.Sprintf("a call of %s that %s", action, what), func(h *history.History) error {
		calls := callsIn(h, action, since)
		if i := slices.IndexFunc(calls, matches); i >= 0 {
			call = calls[i]
			return nil
		} else if len(calls) == 0 {
			return errors.New("there was no call of it")
		}
		return fmt.Errorf("none of %d did, and the last was %s", len(calls), calls[len(calls)-1])
	})
	return call
}

func callsIn(h *history.History, action string, since history.Mark) (calls []aws.Call) {
	for _, record := range h.AWSCalls() {
		if record.AWS.Action == action && record.After(since) {
			calls = append(calls, *record.AWS)
		}
	}
	return calls
}

func (a *AWS) must(err error) {
	ginkgo.GinkgoHelper()
	if errors.Is(err, aws.ErrRefused) {
		err = mistake(err.Error())
	}
	a.s.must(err)
}
