package e2e

import (
	"context"
	"slices"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// NodeClass names the spec's node class on the kwok provider, for an edit or a wait.
func (s *Scenario) NodeClass() *v1alpha1.KWOKNodeClass {
	ginkgo.GinkgoHelper()
	s.require(SimulatedWorld)
	s.require(KWOKProvider)
	return &v1alpha1.KWOKNodeClass{ObjectMeta: metav1.ObjectMeta{Name: s.attempt.NodeClass.GetName(), UID: s.attempt.NodeClass.GetUID()}}
}

// Steer changes the simulated cloud behind the spec's node class. Karpenter's next call to the cloud sees the change.
func (s *Scenario) Steer(ctx context.Context, changes ...cloud.Change) history.Mark {
	ginkgo.GinkgoHelper()
	if s.attempt.AWS() != nil {
		return s.steerAWS(ctx, changes)
	}
	mark := s.Update(ctx, s.NodeClass(), func(class *v1alpha1.KWOKNodeClass) {
		config, err := cloud.ConfigOf(class)
		s.must(err)
		for _, change := range changes {
			change(&config)
		}
		if err := config.Annotate(class); err != nil {
			s.must(mistake(err.Error()))
		}
	})
	mark.What = "the change in the cloud"
	return mark
}

// LoseInstance ends a launched claim's instance behind Karpenter's back, and leaves its Node.
func (s *Scenario) LoseInstance(ctx context.Context, claim *karpv1.NodeClaim) history.Mark {
	ginkgo.GinkgoHelper()
	s.require(SimulatedWorld)
	if client := s.attempt.AWS(); client != nil {
		account := &AWS{s, client}
		return account.Terminate(ctx, account.InstanceOf(ctx, claim).ID)
	}
	// The ledger names an instance after its claim's UID.
	entries := s.Ever[*corev1.ConfigMap](ctx)
	i := slices.IndexFunc(entries, func(entry *corev1.ConfigMap) bool { return entry.Name == string(claim.UID) })
	if i < 0 {
		s.must(mistake(history.RefOf(claim).String() + " has no instance to lose"))
	}
	return s.Delete(ctx, entries[i])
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
