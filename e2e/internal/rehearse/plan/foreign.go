package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/admission"
)

const (
	autoModeGroup = "eks.amazonaws.com"
	azureGroup    = "karpenter.azure.com"
)

var (
	azureLabels = map[string]string{
		"sku-cpu": awsv1.LabelInstanceCPU, "sku-memory": awsv1.LabelInstanceMemory,
		"sku-gpu-count": awsv1.LabelInstanceGPUCount, "sku-gpu-manufacturer": awsv1.LabelInstanceGPUManufacturer,
	}
	// azureCategories pairs families by what they are for: general use, memory, compute, bursts, storage and GPUs.
	azureCategories = map[string]string{"A": "m", "D": "m", "E": "r", "M": "r", "F": "c", "B": "t", "L": "i", "N": "g"}
	// azureSize captures the family, the CPUs and the features, among which p is Arm.
	azureSize = regexp.MustCompile(`^Standard_([A-Z])[A-Z]*(\d+)(?:-\d+)?([a-z]*)`)

	kwokFamilies = map[string]string{"c": "c", "m": "s", "t": "s", "r": "m", "g": "g", "p": "g"}
)

// fromForeign rewrites the labels of a provider that is not run into the AWS provider's.
func (v *vocabulary) fromForeign(t term) term {
	domain, name, _ := strings.Cut(t.key, "/")
	onAzure := v.groups.Has(azureGroup)
	switch equivalent := admission.AWSGroup + "/" + name; {
	case t.key == corev1.LabelInstanceTypeStable, onAzure && t.key == azureGroup+"/sku-name":
		return t.mapped(corev1.LabelInstanceTypeStable, likeAzureSize)
	case onAzure && domain == "kubernetes.azure.com":
		return term{}
	case !v.groups.Has(domain) || domain == admission.AWSGroup || domain == kwokClassKind.Group:
		return t
	case domain == autoModeGroup && karpv1.WellKnownLabels.Has(equivalent):
		return term{equivalent, t.values}
	// A managed node group's pods are not Karpenter's to place.
	case domain == autoModeGroup && name == "nodegroup":
		return t
	case domain == azureGroup && name == "sku-family":
		return t.mapped(awsv1.LabelInstanceCategory, func(family string) string { return azureCategories[family] })
	case domain == azureGroup:
		return term{azureLabels[name], t.values}
	}
	return term{}
}

// likeAzureSize returns an EC2 type for the same use with at least as many CPUs, or "" for a name that is not Azure's.
func likeAzureSize(name string) string {
	parts := azureSize.FindStringSubmatch(name)
	if parts == nil {
		return ""
	}
	category := lo.CoalesceOrEmpty(azureCategories[parts[1]], "m")
	family := map[string]string{"g": "g5", "i": "i4i", "t": "m6i"}[category]
	if family == "" {
		family = category + lo.Ternary(strings.Contains(parts[3], "p"), "6g", "6i")
	}
	cpus, _ := strconv.Atoi(parts[2]) // too many digits give the most
	sizes := []int{2, 4, 8, 16, 32, 64}
	i, _ := slices.BinarySearch(sizes, max(cpus, lo.Ternary(category == "g", 4, 2)))
	return family + "." + []string{"large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "16xlarge"}[min(i, len(sizes)-1)]
}

// toKWOK rewrites the AWS provider's labels into the kwok provider's.
func toKWOK(t term) term {
	switch {
	case t.key == awsv1.LabelInstanceCategory:
		return t.mapped(v1alpha1.InstanceFamilyLabelKey, func(category string) string { return kwokFamilies[category] })
	case t.key == awsv1.LabelInstanceCPU:
		return term{v1alpha1.InstanceCPULabelKey, t.values}
	case domainOf(t.key) == admission.AWSGroup, t.key == awsv1.LabelTopologyZoneID,
		t.key == corev1.LabelInstanceTypeStable && slices.ContainsFunc(t.values, func(name string) bool { return strings.Contains(name, ".") }):
		return term{}
	}
	return t
}
