package crd

import (
	"fmt"
	"os"
	"path/filepath"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/e2e-framework/klient/decoder"
)

// ReadFolder loads a release's CRDs, one from each YAML file.
func ReadFolder(dir string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("reading Karpenter's CRDs: %w", err)
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := decoder.DecodeFile(os.DirFS(dir), entry.Name(), crd); err != nil {
			return nil, fmt.Errorf("reading the CRD %s: %w", entry.Name(), err)
		}
		crds = append(crds, crd)
	}
	return crds, nil
}
