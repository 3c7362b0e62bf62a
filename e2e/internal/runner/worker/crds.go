package worker

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
)

// saveCRDs writes down what the API server serves, unless a worker has. After an error the next attempt tries again.
func (w *worker) saveCRDs(ctx context.Context, a *attempt.Attempt) {
	if capability.Upgrades(a.Config.Needs) {
		return // its cluster starts on an older release
	}
	if _, err := os.Lstat(filepath.Join(w.plan.Artifacts, results.CRDsFile)); err == nil {
		return
	}
	definitions, err := servedCRDs(ctx, a.API, a.Isolation.Shared())
	crds := results.CRDs{Definitions: definitions}
	if apierrors.IsForbidden(err) {
		// The server's own words would name the user.
		crds.Unread, err = "the run had no permission to list and get CustomResourceDefinitions", nil
	}
	if err == nil {
		err = report.WriteCRDs(w.plan.Artifacts, crds)
	}
	if err != nil {
		w.progress("the CRDs are not recorded: " + err.Error())
	}
}

// servedCRDs lists only names, as someone else's cluster may have hundreds of large CRDs.
func servedCRDs(ctx context.Context, api client.Client, shared bool) ([]crd.Definition, error) {
	names := &metav1.PartialObjectMetadataList{}
	names.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	if err := api.List(ctx, names); err != nil {
		return nil, err
	}
	var definitions []crd.Definition
	for _, item := range names.Items {
		if _, group, _ := strings.Cut(item.Name, "."); !crd.IsKarpenters(group) && (shared || group != crd.BufferGroup) {
			continue
		}
		definition := &apiextensionsv1.CustomResourceDefinition{}
		if err := api.Get(ctx, client.ObjectKey{Name: item.Name}, definition); err != nil {
			return nil, err
		}
		definitions = append(definitions, crd.Reduce(definition))
	}
	return definitions, nil
}
