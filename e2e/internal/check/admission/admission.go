// Package admission says what an API server would answer to a manifest, without one.
package admission

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// The API groups of Karpenter whose CRDs can be had.
const (
	CoreGroup = "karpenter.sh"
	AWSGroup  = "karpenter.k8s.aws"
	kwokGroup = "karpenter.kwok.sh"
)

// Cluster is the releases to validate against.
type Cluster struct {
	// Kubernetes is a version.
	Kubernetes string
	// Without AWS, that provider's own kinds have no schema.
	Core, AWS *CRDs
}

// Verdict is the answer to one object.
type Verdict struct {
	// Unserved is set if the cluster has no such API.
	Unserved *Unserved
	// NoSchema says that the object was not validated, for lack of a schema.
	NoSchema bool
	Errors   []FieldError
	// Unready is what the API server accepts, and the controller then refuses.
	Unready []FieldError
	// Typed is a built-in object, or a v1 NodePool with its defaults, without its status and the fields that did not decode.
	Typed runtime.Object
}

// Unserved is an API that a cluster lacks.
type Unserved struct {
	// Removed is false for one that is misspelt, or yet to come.
	Removed bool
	// Problem is a sentence.
	Problem string
	// Instead is the API to use, if there is one.
	Instead schema.GroupVersionKind
}

// FieldError is a field that would be refused.
type FieldError struct {
	// Path is like spec.taints[0].key.
	Path    string
	Problem string
	// Unknown says that the schema has no such field, and Suggestion is then the closest that it has, if any is close.
	Unknown    bool
	Suggestion string
	// Missing says that the field is required.
	Missing bool
}

// maxErrors bounds the work on one object.
const maxErrors = 25

// Knows reports whether an object is Kubernetes's or Karpenter's, or was meant to be.
func Knows(object manifest.Object) bool {
	kind := object.Kind
	return !kind.Empty() && isMeantForKubernetes(object) || slices.Contains([]string{CoreGroup, AWSGroup, kwokGroup}, kind.Group) ||
		kind.GroupKind() == capacityBuffer || misplaced(kind) != nil
}

// homes has the API of the kinds that users write.
var homes = map[string]schema.GroupVersion{
	"NodePool": {Group: CoreGroup, Version: "v1"}, "NodeClaim": {Group: CoreGroup, Version: "v1"}, "NodeOverlay": {Group: CoreGroup, Version: "v1alpha1"},
	"EC2NodeClass": {Group: AWSGroup, Version: "v1"},
}

// misplaced finds one of Karpenter's kinds in a group that is misspelt, or is its other one. Other products have NodePools too.
func misplaced(kind schema.GroupVersionKind) *Unserved {
	home, isOurs := homes[kind.Kind]
	first, _, _ := strings.Cut(kind.Group, ".")
	if !isOurs || kind.Group == home.Group || home.Group != AWSGroup && kind.Group != "" && text.Closest(first, []string{"karpenter"}) == "" {
		return nil
	}
	return &Unserved{Problem: "Karpenter does not serve " + APIName(kind), Instead: home.WithKind(kind.Kind)}
}

var (
	capacityBuffer = schema.GroupKind{Group: crd.BufferGroup, Kind: "CapacityBuffer"}
	nodePool       = schema.GroupVersionKind{Group: CoreGroup, Version: "v1", Kind: "NodePool"}
)

// NeedsAWS reports whether the AWS provider's CRDs validate an object. Its copies of the core's have rules of their own.
func NeedsAWS(object manifest.Object) bool {
	group := func(path string) string { return object.Field(path + ".nodeClassRef.group").Text }
	return object.Kind.Group == AWSGroup || object.Kind.Group == CoreGroup && (group("spec") == AWSGroup || group("spec.template.spec") == AWSGroup)
}

// Admit validates an object of a kind that it [Knows], as if it were created. A placeholder value is never an error.
// An error means that a CRD cannot be used. It is safe for concurrent use.
func (c Cluster) Admit(object manifest.Object) (verdict Verdict, err error) {
	// A server ignores the status of a new object.
	sent := object.Without("status")
	switch {
	case misplaced(object.Kind) != nil:
		verdict.Unserved = misplaced(object.Kind)
	case isBuiltIn(object.Kind.Group):
		verdict = admitBuiltIn(sent, c.Kubernetes)
	case c.AWS == nil && object.Kind.Group == AWSGroup:
		verdict.NoSchema = true
	case c.AWS != nil && NeedsAWS(object):
		verdict, err = c.AWS.admit(sent)
	default:
		verdict, err = c.Core.admit(sent)
	}
	verdict.Errors = verdict.Errors[:min(len(verdict.Errors), maxErrors)]
	if err == nil && verdict.Unserved == nil && !verdict.NoSchema && len(verdict.Errors) == 0 {
		verdict.Unready, err = c.unready(sent, verdict.Typed)
	}
	return verdict, err
}

// typedPool decodes a NodePool whose defaults are in place. A value that its CRD lets in may still be one that Karpenter cannot read.
func typedPool(stored []byte, object manifest.Object) (*karpv1.NodePool, []FieldError) {
	pool := &karpv1.NodePool{}
	if fieldErr, _ := decode(stored, pool, false); fieldErr != nil && isPlaceholderValue(object, fieldErr.Path) {
		return nil, nil
	} else if fieldErr != nil {
		return nil, []FieldError{*fieldErr}
	}
	return pool, nil
}

// APIName is like "policy/v1 PodDisruptionBudget".
func APIName(kind schema.GroupVersionKind) string {
	return strings.TrimSpace(fmt.Sprintf("%s %s", kind.GroupVersion(), kind.Kind))
}
