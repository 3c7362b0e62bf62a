// Package release knows which versions plumbline can run, and reads them as users write them.
package release

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"
)

// The versions that a run uses unless told otherwise.
const (
	DefaultKarpenter  = "v1.15.2"
	DefaultKubernetes = "v1.37.2"
)

// The versions of the other components.
const (
	Kwok       = "v0.8.0"
	Helm       = "v4.3.2"
	Containerd = "v2.3.4"
	// Kind and KubeletAPI are those in our go.mod, which a test holds.
	Kind       = "v0.33.0"
	KubeletAPI = "v0.35.3"
)

// KarpenterModule is the Go module of Karpenter's core.
const KarpenterModule = "sigs.k8s.io/karpenter"

// KarpenterVersions lists the known Karpenter releases, newest first.
func KarpenterVersions() []string {
	return []string{DefaultKarpenter, "v1.14.3", "v1.12.1", "v1.9.0", "v1.8.2", "v1.6.4", "v1.5.5", "v1.2.0", "v1.1.5", "v1.0.8"}
}

// KubernetesVersions lists the known Kubernetes releases, newest first.
func KubernetesVersions() []string { return []string{DefaultKubernetes, "v1.36.7", "v1.35.11"} }

// Etcd returns the etcd release that kubeadm pairs with a Kubernetes release, or with the newest known one.
func Etcd(kubernetes string) string {
	return cmp.Or(map[string]string{"v1.35": "v3.6.6", "v1.36": "v3.6.8"}[semver.MajorMinor(kubernetes)], "v3.7.0")
}

// Karpenter is the controller under test: a release, or a local checkout.
type Karpenter struct {
	Version string
	// Checkout is an absolute path, and empty for a release.
	Checkout string
	// AWS says that both are those of the AWS provider.
	AWS bool `json:",omitempty"`
}

// Provider returns the provider that the controller is built with.
func (k Karpenter) Provider() Provider {
	if k.AWS {
		return AWS
	}
	return KWOK
}

// String returns the value of --karpenter that selects k.
func (k Karpenter) String() string {
	if k.Checkout != "" {
		return k.Checkout
	}
	return k.Version
}

// Parse reads one of the provider's versions, or the path of a checkout of it.
func (p Provider) Parse(input string) (Karpenter, error) {
	version, err := match(p.Product(), input, p.Versions())
	if err == nil {
		return p.Release(version), nil
	}
	if _, statErr := os.Stat(input); statErr != nil && !strings.ContainsRune(input, filepath.Separator) {
		return Karpenter{}, fmt.Errorf("%w, or the path of a checkout", err)
	}
	return p.checkout(input)
}

// ParseKubernetes reads a version.
func ParseKubernetes(input string) (string, error) {
	return match("Kubernetes", input, KubernetesVersions())
}

var whyNoOlder = map[string]string{
	"Karpenter": ", whose karpenter.sh/v1 API every spec is written in",
	awsProduct:  ", whose calls the simulated AWS is known to answer",
}

var fullVersion = regexp.MustCompile(`^v1\.\d+\.\d+$`)

// match accepts v1.15.2, 1.15.2, and 1.15 for the newest known patch. A release that is not known must be written in full.
func match(product, input string, known []string) (string, error) {
	want := "v" + strings.TrimPrefix(strings.TrimSpace(input), "v")
	for _, version := range known {
		if version == want || version[:strings.LastIndex(version, ".")] == want {
			return version, nil
		}
	}
	choices, oldest := strings.Join(known, ", "), semver.MajorMinor(known[len(known)-1])
	switch {
	case strings.Contains(want, ".") && semver.IsValid(want) && semver.Compare(want, oldest) < 0:
		return "", fmt.Errorf("%s %s is too old: plumbline runs %s and later%s; valid choices: %s", product, want, oldest[1:], whyNoOlder[product], choices)
	case fullVersion.MatchString(want) && semver.IsValid(want):
		return want, nil
	}
	return "", fmt.Errorf("unknown %s version %q; valid choices: %s, any other from %s written in full", product, input, choices, oldest[1:])
}

func (p Provider) checkout(path string) (Karpenter, error) {
	dir, err := filepath.Abs(path)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	var goMod []byte
	if err == nil {
		goMod, err = os.ReadFile(filepath.Join(dir, "go.mod"))
	}
	if err == nil && modfile.ModulePath(goMod) != p.Module() {
		err = fmt.Errorf("its go.mod declares the module %q", modfile.ModulePath(goMod))
		for _, other := range []Provider{KWOK, AWS} {
			if other.Module() == modfile.ModulePath(goMod) {
				err = fmt.Errorf("%w, which takes --provider %s", err, other)
			}
		}
	}
	if err == nil && p == AWS {
		_, err = os.Stat(filepath.Join(dir, "cmd", "controller", "main.go"))
	} else if err == nil {
		_, err = os.Stat(filepath.Join(dir, "kwok", "main.go"))
	}
	if err != nil {
		return Karpenter{}, fmt.Errorf("%s is not a checkout of %s (%w); valid choices: such a checkout, %s",
			path, p.Module(), err, strings.Join(p.Versions(), ", "))
	}
	return Karpenter{Checkout: dir, AWS: p == AWS}, nil
}

// IsFullVersion reports whether a version, as a user wrote it, names its patch.
func IsFullVersion(written string) bool { return strings.Count(written, ".") >= 2 }
