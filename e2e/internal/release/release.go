// Package release knows which versions plumbline can run and what differs between them, and reads them as users write them.
package release

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"
)

// DefaultKubernetes is what a run uses unless told otherwise.
const DefaultKubernetes = "v1.37.2"

// DefaultKarpenter is the newest known release of the core.
var DefaultKarpenter = table[0].measured

// The versions of the other components.
const (
	Kwok       = "v0.8.0"
	Helm       = "v4.3.2"
	Containerd = "v2.3.4"
	// Kind and KubeletAPI are those in our go.mod, which a test checks.
	Kind       = "v0.33.0"
	KubeletAPI = "v0.35.3"
)

// KarpenterModule is the Go module of Karpenter's core.
const KarpenterModule = "sigs.k8s.io/karpenter"

// KubernetesVersions lists the known Kubernetes releases, newest first.
func KubernetesVersions() []string { return []string{DefaultKubernetes, "v1.36.7", "v1.35.11"} }

// Etcd returns the etcd release that kubeadm pairs with a Kubernetes release, or with the newest known one.
func Etcd(kubernetes string) string {
	return cmp.Or(map[string]string{"v1.35": "v3.6.6", "v1.36": "v3.6.8"}[semver.MajorMinor(kubernetes)], "v3.7.0")
}

// ParseKubernetes reads a version.
func ParseKubernetes(input string) (string, error) {
	return match("Kubernetes", input, KubernetesVersions(), "")
}

// IsFullVersion reports whether a version, as a user wrote it, names its patch.
func IsFullVersion(written string) bool { return strings.Count(written, ".") >= 2 }

var fullVersion = regexp.MustCompile(`^v1\.\d+\.\d+$`)

// match accepts v1.15.2, 1.15.2, and 1.15 for the newest known patch. A release that is not known must be written in full.
func match(product, input string, known []string, whyNoOlder string) (string, error) {
	want := "v" + strings.TrimPrefix(strings.TrimSpace(input), "v")
	for _, version := range known {
		if version == want || version[:strings.LastIndex(version, ".")] == want {
			return version, nil
		}
	}
	choices, oldest := strings.Join(known, ", "), semver.MajorMinor(known[len(known)-1])
	switch {
	case strings.Contains(want, ".") && semver.IsValid(want) && semver.Compare(want, oldest) < 0:
		return "", fmt.Errorf("%s %s is too old: plumbline runs %s and later%s; valid choices: %s", product, want, oldest[1:], whyNoOlder, choices)
	case fullVersion.MatchString(want) && semver.IsValid(want):
		return want, nil
	}
	return "", fmt.Errorf("unknown %s version %q; valid choices: %s, any other from %s written in full", product, input, choices, oldest[1:])
}

// IssueURL is the page of one of the core's issues.
func IssueURL(number int) string {
	return fmt.Sprintf("https://github.com/kubernetes-sigs/karpenter/issues/%d", number)
}

// IssueLink names it in Markdown, which keeps GitHub from taking the number for one of the repository that shows it.
func IssueLink(number int) string { return fmt.Sprintf("[#%d](%s)", number, IssueURL(number)) }
