package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// KindOf returns the kind of the API type T, which Kubernetes always names after the Go type.
func KindOf[T client.Object]() string { return reflect.TypeFor[T]().Elem().Name() }

// RefOf names an object.
func RefOf(object client.Object) Ref {
	kind := cmp.Or(object.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(object).Elem().Name())
	return Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}

// As decodes a version of an object into a new T.
func As[T client.Object](change *Change) (T, error) {
	object, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
	if change.Ref.Kind != KindOf[T]() {
		return object, fmt.Errorf("%s is not a %s", change.Ref, KindOf[T]())
	}
	if err := json.Unmarshal(change.JSON(), object); err != nil {
		return object, fmt.Errorf("decoding %s: %w", change.Ref, err)
	}
	return object, nil
}
