package admission

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	awsapis "github.com/aws/karpenter-provider-aws/pkg/apis"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/pelletier/go-toml/v2"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

var ec2NodeClass = schema.GroupVersionKind{Group: AWSGroup, Version: "v1", Kind: "EC2NodeClass"}

const kubeletPath = "spec.kubelet"

// AMIFamily returns an EC2NodeClass's, in lower case.
func AMIFamily(class manifest.Object) string {
	family, _, _ := strings.Cut(class.Text("spec.amiSelectorTerms[0].alias"), "@")
	return strings.ToLower(lo.CoalesceOrEmpty(class.Text("spec.amiFamily"), family))
}

func (c Cluster) unreadyClass(class manifest.Object) (errs []FieldError, err error) {
	const aliasPath = "spec.amiSelectorTerms[0].alias"
	switch family, _, _ := strings.Cut(class.Text(aliasPath), "@"); {
	case family == "al2" && minorOf(c.Kubernetes) >= 33:
		errs = append(errs, FieldError{Path: aliasPath, Problem: fmt.Sprintf("there are no AL2 images from Kubernetes 1.33, and this is 1.%d; use al2023 or bottlerocket", minorOf(c.Kubernetes))})
	case family == "windows2025" && minorOf(c.Kubernetes) < 35:
		errs = append(errs, FieldError{Path: aliasPath, Problem: "Windows Server 2025 needs Kubernetes 1.35 or later"})
	}
	// No placeholder in user data is filled, and an error must not quote it.
	if userData := class.Text("spec.userData"); AMIFamily(class) == "bottlerocket" && !strings.ContainsAny(userData, "$<") && !strings.Contains(userData, "{{") {
		if wrong, invalid := errors.AsType[*toml.DecodeError](toml.Unmarshal([]byte(userData), &struct{}{})); invalid {
			line, _ := wrong.Position()
			errs = append(errs, FieldError{Path: "spec.userData", Problem: fmt.Sprintf("Bottlerocket takes TOML, which line %d of this is not", line)})
		}
	}
	if !c.AWS.leavesKubeletOpen || !class.Has(kubeletPath) {
		return errs, nil
	}
	inKubelet, err := kubeletErrors(class)
	return append(errs, inKubelet...), err
}

// KubeletExpressions returns the paths of the settings that are CEL expressions and not numbers.
func KubeletExpressions(class manifest.Object) (paths []string) {
	if strings.HasPrefix(string(class.At(kubeletPath+".maxPods").JSON()), `"`) {
		paths = append(paths, kubeletPath+".maxPods")
	}
	for _, list := range []string{".kubeReserved", ".systemReserved"} {
		for key, value := range class.At(kubeletPath + list).Parts() {
			if fault, _ := decode(value.JSON(), new(resource.Quantity), false); fault != nil {
				paths = append(paths, kubeletPath+list+"."+key)
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return class.Field(path).HasPlaceholder })
}

// newerKubeletFields came after k8s.io/kubelet 1.35.
var newerKubeletFields = []string{"defaultPodSysctls", "memoryReservationPolicy", "tlsCurvePreferences"}

// closedClass has the rules that the CRD had for the kubelet until 1.15 moved them into the controller.
// That release's code needs newer Kubernetes libraries than plumbline can have.
var closedClass = sync.OnceValues(func() (*validator, error) {
	definition, _ := lo.Find(awsapis.CRDs, func(d *apiextensionsv1.CustomResourceDefinition) bool { return d.Spec.Names.Kind == ec2NodeClass.Kind })
	root := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.DeepCopy()
	kubelet := root.Properties["spec"].Properties["kubelet"]
	kubelet.Properties["evictionMinimumReclaim"] = kubelet.Properties["evictionHard"]
	root.Properties["spec"] = apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"kubelet": kubelet}}
	return newValidator(root)
})

func kubeletErrors(class manifest.Object) ([]FieldError, error) {
	numbers := class
	for _, path := range KubeletExpressions(class) {
		numbers = numbers.Without(path)
	}
	_, _, errs := decodeStrictly(numbers.At(kubeletPath), func() *kubeletconfig.KubeletConfiguration { return &kubeletconfig.KubeletConfiguration{} },
		func(_ reflect.Type, path string) bool { return slices.Contains(newerKubeletFields, path) })
	for i := range errs {
		errs[i].Path = strings.TrimSuffix(kubeletPath+"."+errs[i].Path, ".")
	}
	rules, err := closedClass()
	if len(errs) > 0 || err != nil {
		return errs, err
	}
	verdict, err := rules.admit(numbers)
	errs = slices.DeleteFunc(verdict.Errors, func(e FieldError) bool { return e.Unknown })
	for signal, grace := range class.At(kubeletPath + ".evictionSoftGracePeriod").Parts() {
		if length, err := time.ParseDuration(grace.Text("")); err != nil || length < 0 {
			errs = append(errs, FieldError{Path: kubeletPath + ".evictionSoftGracePeriod." + signal, Problem: "must be a duration, such as 90s"})
		}
	}
	return append(errs, unappliedSettings(class)...), err
}

// unappliedSettings are those that would not reach the node.
func unappliedSettings(class manifest.Object) (errs []FieldError) {
	family := AMIFamily(class)
	takesAll, modelled := family == "al2023" || family == "custom", fieldsOf(reflect.TypeFor[awsv1.KubeletConfiguration]())
	for key, value := range class.At(kubeletPath).Parts() {
		problem := ""
		switch {
		case key == "registerWithTaints":
			problem = "Karpenter sets this itself, from the NodePool's taints"
		case takesAll:
		case !slices.Contains(modelled, key), key == "podsPerCore" && family == "bottlerocket":
			problem = "the AMI family " + family + " does not apply this setting"
		case key == "clusterDNS" && value.Field("").Len > 1:
			problem = "the AMI family " + family + " takes only one address"
		}
		if problem != "" {
			errs = append(errs, FieldError{Path: kubeletPath + "." + key, Problem: problem})
		}
	}
	return errs
}
