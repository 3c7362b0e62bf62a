package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// NodeClass names the spec's NodeClass on the kwok provider, for an edit or a wait.
func (s *Scenario) NodeClass() *v1alpha1.KWOKNodeClass {
	ginkgo.GinkgoHelper()
	s.require(SimulatedWorld)
	s.require(KWOKProvider)
	return &v1alpha1.KWOKNodeClass{ObjectMeta: metav1.ObjectMeta{Name: s.attempt.NodeClass.GetName(), UID: s.attempt.NodeClass.GetUID()}}
}

// Steer changes the simulated cloud behind the spec's NodeClass. Karpenter's next call to the cloud sees the change.
// On a provider whose caches would hide it, the spec is skipped.
func (s *Scenario) Steer(ctx context.Context, changes ...cloud.Change) (mark history.Mark) {
	ginkgo.GinkgoHelper()
	s.require(SimulatedWorld)
	steering, err := s.attempt.Cluster.Cloud().Steer(changes)
	s.must(err)
	if steering.Call != nil {
		mark = s.now(ctx, "")
		s.must(steering.Call(ctx))
	}
	if class := steering.Class; class != nil {
		class.SetName(s.attempt.NodeClass.GetName())
		class.SetUID(s.attempt.NodeClass.GetUID())
		mark = cmp.Or(mark, s.Update(ctx, class, func(class client.Object) { s.must(steering.Edit(class)) }))
		for _, condition := range steering.Conditions {
			s.Await(ctx, class, reconcile.True(condition))
		}
	}
	mark.What = "the change in the cloud"
	return mark
}

// LoseInstance ends a launched NodeClaim's instance behind Karpenter's back, and leaves its Node.
func (s *Scenario) LoseInstance(ctx context.Context, claim *karpv1.NodeClaim) history.Mark {
	ginkgo.GinkgoHelper()
	s.require(SimulatedWorld)
	claim = s.Latest(ctx, claim)
	s.must(s.attempt.Isolation.MayChange(claim))
	mark := s.now(ctx, "the loss of the instance of "+history.RefOf(claim).String())
	err := s.attempt.Cluster.Cloud().Terminate(ctx, s.attempt.API, claim)
	if errors.Is(err, provider.ErrUnknownInstance) {
		err = namesNoInstance(claim, claim.Status.ProviderID)
	}
	s.must(err)
	return mark
}

func namesNoInstance(claim *karpv1.NodeClaim, providerID string) error {
	ref := history.RefOf(claim)
	return &reconcile.Failure{Subject: ref, Expected: ref.String() + " to name an instance", Observed: fmt.Errorf("none had its provider ID %q", providerID)}
}

// Instances returns the machines that the simulated cloud is running now, with or without a Node.
func (s *Scenario) Instances(ctx context.Context) []cloud.Instance {
	ginkgo.GinkgoHelper()
	s.require(SimulatedWorld)
	var instances []cloud.Instance
	s.Expect(ctx, s.attempt.NodeClass, reconcile.InHistory("to have a readable ledger", func(h *history.History, _ history.Ref) error {
		for _, ref := range h.Objects("ConfigMap") {
			latest := h.Latest(ref)
			if latest.Gone() || latest.Common().Labels[cloud.InstanceLabel] == "" {
				continue
			}
			entry, err := history.As[*corev1.ConfigMap](latest)
			if err != nil {
				return err
			}
			instance, err := cloud.InstanceIn(entry)
			if err != nil {
				return err
			}
			instances = append(instances, instance)
		}
		return nil
	}))
	return instances
}
