package admission

import (
	"fmt"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

// CRDs are those of one release.
type CRDs struct {
	release string
	served  []schema.GroupVersionKind
	// leavesKubeletOpen says that the controller, and not the CRD, validates an EC2NodeClass's kubelet.
	leavesKubeletOpen bool
	// validators are made on first use, since compiling the rules takes longer than most checks.
	validators map[schema.GroupVersionKind]func() (*validator, error)
}

// ReadCRDs loads folders of CRDs. The release is its name for a reader.
func ReadCRDs(release string, folders []string) (*CRDs, error) {
	crds := &CRDs{release: release, validators: map[schema.GroupVersionKind]func() (*validator, error){}}
	for _, folder := range folders {
		definitions, err := crd.ReadFolder(folder)
		if err != nil {
			return nil, err
		}
		for _, definition := range definitions {
			crds.add(definition)
		}
	}
	return crds, nil
}

func (c *CRDs) add(definition *apiextensionsv1.CustomResourceDefinition) {
	for _, served := range definition.Spec.Versions {
		if served.Served && served.Schema != nil {
			kind := schema.GroupVersionKind{Group: definition.Spec.Group, Version: served.Name, Kind: definition.Spec.Names.Kind}
			c.served = append(c.served, kind)
			if kind == ec2NodeClass {
				c.leavesKubeletOpen = len(served.Schema.OpenAPIV3Schema.Properties["spec"].Properties["kubelet"].Properties) == 0
			}
			c.validators[kind] = sync.OnceValues(func() (*validator, error) { return newValidator(served.Schema.OpenAPIV3Schema) })
		}
	}
}

// renamedKinds are those of Karpenter's alpha APIs.
var renamedKinds = map[schema.GroupKind]string{
	{Group: CoreGroup, Kind: "Provisioner"}:    "NodePool",
	{Group: CoreGroup, Kind: "Machine"}:        "NodeClaim",
	{Group: AWSGroup, Kind: "AWSNodeTemplate"}: "EC2NodeClass",
}

func (c *CRDs) admit(object manifest.Object) (Verdict, error) {
	kind := object.Kind
	if build, served := c.validators[kind]; served {
		v, err := build()
		if err != nil {
			return Verdict{}, fmt.Errorf("the CRD of %s in %s cannot be used: %w", APIName(kind), c.release, err)
		}
		return v.admit(object)
	}
	// The Cluster Autoscaler may serve it.
	if kind.GroupKind() == capacityBuffer {
		return Verdict{NoSchema: true}, nil
	}
	successor, renamed := renamedKinds[kind.GroupKind()]
	if renamed {
		kind.Kind = successor
	}
	instead := closestAPI(kind, c.served)
	// What has reached v1 had these versions on its way.
	older := instead.GroupKind() == kind.GroupKind() && instead.Version == "v1" && slices.Contains([]string{"v1alpha1", "v1alpha5", "v1beta1"}, kind.Version)
	if renamed || older {
		return Verdict{Unserved: &Unserved{true, fmt.Sprintf("%s no longer serves %s", c.release, APIName(object.Kind)), instead}}, nil
	}
	return Verdict{Unserved: &Unserved{false, fmt.Sprintf("%s does not serve %s", c.release, APIName(kind)), instead}}, nil
}

// LeavesKubeletOpen reports whether an EC2NodeClass may have any setting of the kubelet, and expressions among them.
func (c *CRDs) LeavesKubeletOpen() bool { return c != nil && c.leavesKubeletOpen }
