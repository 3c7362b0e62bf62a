package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// TryCreate is [Scenario.Create] for an object that the API server may refuse. It returns the refusal.
func (s *Scenario) TryCreate(ctx context.Context, object client.Object) error {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	s.prepare(ctx, object)
	return s.answer(s.attempt.Create(ctx, object))
}

// DryRun asks what the API server would store, or why it would not. A new object is sent as a create, and a stored one
// as an edit. The patch, a JSON merge patch or "", is applied on the wire, so it can omit or spell what Go's types cannot.
func (s *Scenario) DryRun[T client.Object](ctx context.Context, object T, patch string) (T, error) {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	if patch = cmp.Or(patch, "{}"); !json.Valid([]byte(patch)) {
		s.must(mistake("its patch is not JSON: " + patch))
	}
	sent, _ := object.DeepCopyObject().(T)
	s.prepare(ctx, sent)
	s.must(s.attempt.Isolation.Confine(sent))
	strict := client.FieldValidation(metav1.FieldValidationStrict)
	var raw *unstructured.Unstructured
	var err error
	if object.GetUID() == "" {
		raw = s.onTheWire(sent, patch)
		err = s.attempt.API.Create(ctx, raw, client.DryRunAll, strict)
	} else {
		s.lookAt(object)
		raw = s.onTheWire(sent, "{}")
		err = s.attempt.API.Patch(ctx, raw, client.RawPatch(types.MergePatchType, []byte(patch)), client.DryRunAll, strict)
	}
	stored := blank(object)
	if err != nil {
		return stored, s.answer(err)
	}
	content, err := raw.MarshalJSON()
	s.must(err)
	if err := json.Unmarshal(content, stored); err != nil {
		expected := fmt.Sprintf("the API server to accept only a %s that Karpenter can decode", history.KindOf[T]())
		s.must(&reconcile.Failure{Subject: history.RefOf(s.attempt.NodeClass), Expected: expected, Observed: fmt.Errorf("it accepted %s: %w", patch, err)})
	}
	return stored, nil
}

func (s *Scenario) onTheWire(object client.Object, patch string) *unstructured.Unstructured {
	ginkgo.GinkgoHelper()
	raw, err := kube.Manifest(s.attempt.API, object)
	s.must(err)
	content, err := raw.MarshalJSON()
	s.must(err)
	if content, err = jsonpatch.MergePatch(content, []byte(patch)); err == nil {
		err = raw.UnmarshalJSON(content)
	}
	if err != nil {
		s.must(mistake(fmt.Sprintf("its patch does not fit %s: %v", history.RefOf(object), err)))
	}
	return raw
}

// TryEvict is [Scenario.Evict] for a pod whose eviction may be refused. It returns the refusal.
func (s *Scenario) TryEvict(ctx context.Context, pod *corev1.Pod) error {
	ginkgo.GinkgoHelper()
	return s.tryEvict(ctx, pod)
}

// DryRunEvict asks whether a pod could be evicted, and returns the refusal.
func (s *Scenario) DryRunEvict(ctx context.Context, pod *corev1.Pod) error {
	ginkgo.GinkgoHelper()
	return s.tryEvict(ctx, pod, client.DryRunAll)
}

func (s *Scenario) tryEvict(ctx context.Context, pod *corev1.Pod, options ...client.SubResourceCreateOption) error {
	ginkgo.GinkgoHelper()
	s.lookAt(pod)
	s.must(s.attempt.Isolation.MayChange(pod))
	return s.answer(s.attempt.API.SubResource("eviction").Create(ctx, pod.DeepCopy(), &policyv1.Eviction{}, options...))
}

// answer returns what the API server answered, and ends the spec if it did not.
func (s *Scenario) answer(err error) error {
	ginkgo.GinkgoHelper()
	_, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsServiceUnavailable(err) {
		s.must(err)
	}
	return err
}

// Serves reports whether the API server's discovery lists a kind at a version.
func (s *Scenario) Serves(kind schema.GroupVersionKind) bool {
	ginkgo.GinkgoHelper()
	_, err := s.attempt.API.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if !meta.IsNoMatchError(err) {
		s.must(err)
	}
	return err == nil
}
