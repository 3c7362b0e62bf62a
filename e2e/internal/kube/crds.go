package kube

import (
	"context"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

// CreateAll creates objects in order.
func CreateAll(ctx context.Context, api client.Client, objects ...client.Object) error {
	for _, object := range objects {
		if err := api.Create(ctx, object); err != nil {
			return fmt.Errorf("installing %s: %w", object.GetName(), err)
		}
	}
	return nil
}

// InstallCRDs creates or replaces the CRDs in a folder, and returns a check that passes once all of them are served.
func InstallCRDs(ctx context.Context, api client.Client, dir string) (ready func(context.Context) error, _ error) {
	crds, err := crd.ReadFolder(dir)
	if err != nil {
		return nil, err
	}
	for _, crd := range crds {
		stored := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: crd.Name}}
		if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			_, err := controllerutil.CreateOrUpdate(ctx, api, stored, func() error {
				stored.Annotations, stored.Spec = crd.Annotations, *crd.Spec.DeepCopy()
				// Karpenter 1.0 runs without its conversion webhook.
				stored.Spec.Conversion = nil
				return nil
			})
			return err
		}); err != nil {
			return nil, fmt.Errorf("installing %s: %w", crd.Name, err)
		}
	}
	return func(ctx context.Context) error {
		for ; len(crds) > 0; crds = crds[1:] {
			if err := served(ctx, api, crds[0]); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// served also asks discovery, which lags behind Established, and which Karpenter consults only once.
func served(ctx context.Context, api client.Client, crd *apiextensionsv1.CustomResourceDefinition) error {
	if err := api.Get(ctx, client.ObjectKeyFromObject(crd), crd); err != nil {
		return err
	}
	if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return fmt.Errorf("the CRD %s is not established", crd.Name)
	}
	version, err := apihelpers.GetCRDStorageVersion(crd)
	if err != nil {
		return err
	}
	kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
	_, err = api.RESTMapper().RESTMapping(kind, version)
	return err
}
