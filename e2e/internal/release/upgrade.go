package release

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// Pair names a release of each. Either may be empty.
type Pair struct {
	Karpenter  string `json:"karpenter,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
}

// ParseOrigin reads what an upgrade starts from: a version, or one of each joined by a comma.
// A version is Karpenter's unless it is as high as those of Kubernetes. "karpenter=" or "kubernetes=" before it settles that.
func (p Product) ParseOrigin(input string) (origin Pair, err error) {
	for entry := range strings.SplitSeq(input, ",") {
		product, version, named := strings.Cut(strings.TrimSpace(entry), "=")
		if !named {
			product, version = "karpenter", product
			if tagged := "v" + strings.TrimPrefix(version, "v"); semver.Major(tagged) == "v1" && semver.Compare(tagged, "v1.30") >= 0 {
				product = "kubernetes"
			}
		}
		switch {
		case product == "karpenter" && origin.Karpenter == "":
			origin.Karpenter, err = p.Parse(version)
		case product == "kubernetes" && origin.Kubernetes == "":
			origin.Kubernetes, err = ParseKubernetes(version)
		case slices.Contains([]string{"karpenter", "kubernetes"}, product):
			err = fmt.Errorf("it names two releases of %s", product)
		default:
			err = fmt.Errorf("%q is nothing to upgrade; valid choices: VERSION, karpenter=VERSION, kubernetes=VERSION", product)
		}
		if err != nil {
			return Pair{}, err
		}
	}
	return origin, nil
}

// Flag returns the input from which [Product.ParseOrigin] reads the pair.
func (p Pair) Flag() string {
	entries := []string{"karpenter=" + p.Karpenter, "kubernetes=" + p.Kubernetes}
	return strings.Join(slices.DeleteFunc(entries, func(entry string) bool { return strings.HasSuffix(entry, "=") }), ",")
}

// CheckUpgradeTo refuses what is not an upgrade from p, or one that Kubernetes does not allow. A checkout, whose release is empty, follows any.
func (p Pair) CheckUpgradeTo(karpenter, kubernetes string) error {
	var errs []error
	if p.Karpenter != "" && karpenter != "" && semver.Compare(p.Karpenter, karpenter) >= 0 {
		errs = append(errs, fmt.Errorf("it must be older than --karpenter, which is %s", karpenter))
	}
	switch {
	case p.Kubernetes == "" || !semver.IsValid(kubernetes):
	case semver.Compare(p.Kubernetes, kubernetes) >= 0:
		errs = append(errs, fmt.Errorf("it must be older than --kubernetes, which is %s", kubernetes))
	case minorOf(kubernetes) > minorOf(p.Kubernetes)+1:
		errs = append(errs, fmt.Errorf("a control plane moves one minor version at a time, and --kubernetes is %s; give it as 1.%d", kubernetes, minorOf(p.Kubernetes)+1))
	}
	return errors.Join(errs...)
}

func minorOf(version string) int {
	minor, _ := strconv.Atoi(strings.TrimPrefix(semver.MajorMinor(version), "v1.")) // 0 for another major version
	return minor
}
