package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// install creates what Karpenter and kwok need before they start.
func (c *Cluster) install(ctx context.Context, api client.Client) error {
	crds, err := readCRDs(filepath.Join(c.binaries.Karpenter, "crds"))
	if err != nil {
		return err
	}
	objects := append(permissions(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cloud.LedgerNamespace}})
	for _, crd := range crds {
		objects = append(objects, crd)
	}
	for _, object := range objects {
		if err := api.Create(ctx, object); err != nil {
			return fmt.Errorf("installing %s: %w", object.GetName(), err)
		}
	}
	for _, crd := range crds {
		if err := c.supervisor.await(ctx, apiServer, func(ctx context.Context) error { return served(ctx, api, crd) }); err != nil {
			return err
		}
	}
	return nil
}

func readCRDs(dir string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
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
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err == nil {
			err = yaml.Unmarshal(content, crd)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the CRD %s: %w", entry.Name(), err)
		}
		crds = append(crds, crd)
	}
	return crds, nil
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

// permissions lets Karpenter and kwok read everything, and write what their jobs call for.
func permissions() []client.Object {
	write := func(group string, resources ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"create", "update", "patch", "delete"}}
	}
	var objects []client.Object
	for user, rules := range map[string][]rbacv1.PolicyRule{
		karpenterUser: {
			write("karpenter.sh", rbacv1.ResourceAll),
			write("autoscaling.x-k8s.io", rbacv1.ResourceAll),
			write("", "nodes", "nodes/status", "pods", "pods/eviction", "events", "configmaps"),
		},
		kwokUser: {
			write("", "nodes/status", "pods", "pods/status", "events"),
			write("coordination.k8s.io", "leases"),
		},
	} {
		read := rbacv1.PolicyRule{APIGroups: []string{rbacv1.APIGroupAll}, Resources: []string{rbacv1.ResourceAll}, Verbs: []string{"get", "list", "watch"}}
		meta := metav1.ObjectMeta{Name: user}
		objects = append(objects,
			&rbacv1.ClusterRole{ObjectMeta: meta, Rules: append(rules, read)},
			&rbacv1.ClusterRoleBinding{
				ObjectMeta: meta,
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: user},
				Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
			})
	}
	return objects
}
