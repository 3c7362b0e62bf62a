package kube

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// Validation makes a field that this release's CRD lacks an error, rather than silently dropped.
// Our type for the simulated cloud's class always sends a spec, which older ones lack: it may go if it is empty or the annotation says the same.
func Validation(object client.Object) client.FieldValidation {
	if class, simulated := object.(*v1alpha1.KWOKNodeClass); simulated {
		specified := class.Spec.NodeRegistrationDelay.Duration
		if annotated, err := cloud.RegistrationDelayOf(class); err == nil && (specified == 0 || specified == annotated) {
			return metav1.FieldValidationIgnore
		}
	}
	return metav1.FieldValidationStrict
}

// Manifest returns an object as a user would write it. Our types always send some fields that older releases refuse: a pool's status.nodes, and nulls.
func Manifest(api client.Client, object client.Object) (*unstructured.Unstructured, error) {
	kind, err := api.GroupVersionKindFor(object)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	manifest := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(content, &manifest.Object); err != nil {
		return nil, err
	}
	manifest.SetGroupVersionKind(kind)
	if _, isPool := object.(*karpv1.NodePool); isPool {
		unstructured.RemoveNestedField(manifest.Object, "status")
	}
	if spec, has := manifest.Object["spec"].(map[string]any); has {
		maps.DeleteFunc(spec, func(_ string, value any) bool { return value == nil })
	}
	return manifest, nil
}

// CreateStrictly creates an object under [Validation], and fills it in with what was stored.
func CreateStrictly(ctx context.Context, api client.Client, object client.Object, options ...client.CreateOption) error {
	options = append(options, Validation(object))
	if kind, err := api.GroupVersionKindFor(object); err != nil || !crd.IsKarpenters(kind.Group) {
		return api.Create(ctx, object, options...)
	}
	manifest, err := Manifest(api, object)
	if err == nil {
		err = api.Create(ctx, manifest, options...)
	}
	if err != nil {
		return err
	}
	stored, err := manifest.MarshalJSON()
	if err != nil {
		return err
	}
	reflect.ValueOf(object).Elem().SetZero()
	return json.Unmarshal(stored, object)
}
