package e2e

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
)

// Reapply sends the manifests of objects that the spec has created, as `kubectl apply --server-side` does, and leaves them as they are.
// A manifest is a copy from before [Scenario.Create] filled the object in. Unlike [Scenario.Update], it may change nothing.
func (s *Scenario) Reapply(ctx context.Context, manifests ...client.Object) history.Mark {
	ginkgo.GinkgoHelper()
	mark := s.now(ctx, "the manifests were applied again")
	for _, manifest := range manifests {
		sent, _ := manifest.DeepCopyObject().(client.Object)
		s.prepare(ctx, sent)
		s.must(s.attempt.Approve(sent))
		raw := s.onTheWire(sent, "{}")
		// An apply would create what is missing, and the clean-up would not know of it.
		stored := &unstructured.Unstructured{}
		stored.SetGroupVersionKind(raw.GroupVersionKind())
		s.must(refusal("apply", sent, s.attempt.API.Get(ctx, client.ObjectKeyFromObject(sent), stored)))
		s.must(s.attempt.Isolation.MayChange(stored))
		err := s.attempt.API.Apply(ctx, client.ApplyConfigurationFromUnstructured(raw), client.FieldOwner("plumbline"), client.ForceOwnership)
		s.must(refusal("apply", sent, err))
	}
	return mark
}
