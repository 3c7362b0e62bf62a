package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// unready returns what the controller would refuse in an object that the API server has stored.
func (c Cluster) unready(object manifest.Object, typed runtime.Object) (errs []FieldError, err error) {
	if pool, isPool := typed.(*karpv1.NodePool); isPool {
		errs = unreadyPool(pool)
	} else if object.Kind.Group == CoreGroup && object.Kind.Kind == "NodeOverlay" {
		errs = unreadyOverlay(object)
	} else if object.Kind == ec2NodeClass {
		errs, err = c.unreadyClass(object)
	}
	return slices.DeleteFunc(errs, func(e FieldError) bool { return object.Field(e.Path).HasPlaceholder }), err
}

// lists matches those parts of Karpenter's messages that are long, or in no fixed order.
var lists = regexp.MustCompile(`^invalid value: | in requirements, restricted$|; specify a well known label.*| from: \[[^\]]*\]|map\[|:\{\}\]?`)

func runtimeErrors(path string, validate func(context.Context) error) []FieldError {
	// Karpenter logs the values that it only passes over.
	if err := validate(logr.NewContext(context.Background(), logr.Discard())); err != nil {
		return []FieldError{{Path: path, Problem: lists.ReplaceAllString(err.Error(), "")}}
	}
	return nil
}

// unreadyPool runs Karpenter's own validation on one part at a time, to learn the line.
func unreadyPool(pool *karpv1.NodePool) (errs []FieldError) {
	const path = "spec.template.spec."
	validate := func(path string, template karpv1.NodeClaimTemplate) {
		errs = append(errs, runtimeErrors(path, (&karpv1.NodePool{Spec: karpv1.NodePoolSpec{Template: template}}).RuntimeValidate)...)
	}
	// The provider's labels change with its release, so its own CRD is the judge of them.
	isProviders := func(key string) bool {
		return karpv1.GetLabelDomain(key) == AWSGroup && !karpv1.WellKnownLabels.Has(key)
	}
	node := pool.Spec.Template.Spec
	for _, key := range slices.Sorted(maps.Keys(pool.Spec.Template.Labels)) {
		if !isProviders(key) {
			validate("spec.template.metadata.labels."+key, karpv1.NodeClaimTemplate{ObjectMeta: karpv1.ObjectMeta{Labels: map[string]string{key: pool.Spec.Template.Labels[key]}}})
		}
	}
	for i, requirement := range node.Requirements {
		if !isProviders(requirement.Key) {
			validate(fmt.Sprintf("%srequirements[%d]", path, i), karpv1.NodeClaimTemplate{Spec: karpv1.NodeClaimTemplateSpec{Requirements: node.Requirements[i : i+1]}})
		}
	}
	taints := slices.Concat(node.Taints, node.StartupTaints)
	for i, taint := range taints {
		at := lo.Ternary(i < len(node.Taints), fmt.Sprintf("%staints[%d]", path, i), fmt.Sprintf("%sstartupTaints[%d]", path, i-len(node.Taints)))
		same := lo.Filter(taints[:i+1], func(other corev1.Taint, _ int) bool { return other.MatchTaint(&taint) })
		validate(at, karpv1.NodeClaimTemplate{Spec: karpv1.NodeClaimTemplateSpec{Taints: same}})
	}
	if class := node.NodeClassRef; class != nil && class.Kind != "" && class.Group != "" && (class.Group == AWSGroup) != (class.Kind == ec2NodeClass.Kind) {
		errs = append(errs, FieldError{Path: path + "nodeClassRef", Problem: fmt.Sprintf("no provider has %s in %s; the AWS provider's is %s in %s", class.Kind, class.Group, ec2NodeClass.Kind, AWSGroup)})
	}
	return errs
}

func unreadyOverlay(object manifest.Object) []FieldError {
	var overlay v1alpha1.NodeOverlay
	if json.Unmarshal(object.JSON(), &overlay) != nil {
		return nil // a placeholder's value does not suit its field
	}
	errs := runtimeErrors("spec", overlay.RuntimeValidate)
	if len(errs) > 0 {
		errs[0].Path += lo.Ternary(strings.Contains(errs[0].Problem, "invalid capacity"), ".capacity", ".requirements")
	}
	return errs
}
