package release

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"
)

// Unsupported says why a pair is outside Karpenter's compatibility table. It is empty for one inside, and if either name is not a version.
func Unsupported(karpenter, kubernetes string) string {
	karpenter, on := Numbered(karpenter), semver.MajorMinor(Numbered(kubernetes))
	oldest, listed := lo.Find(table, func(m minor) bool { return m.kubernetes == on })
	switch {
	case karpenter == "" || on == "" || semver.Compare(on, "v1.30") < 0:
	case !listed:
		return fmt.Sprintf("Karpenter's compatibility table names no release for Kubernetes %s", on[1:])
	case semver.Compare(karpenter, "v"+oldest.since) < 0:
		return fmt.Sprintf("Karpenter's compatibility table wants %s or later on Kubernetes %s", oldest.since, on[1:])
	}
	return ""
}

// NearestKubernetes returns the newest known Kubernetes that the table has for a Karpenter or, if it has none, the oldest.
func NearestKubernetes(karpenter string) string {
	known := KubernetesVersions()
	if i := slices.IndexFunc(known, func(kubernetes string) bool { return Unsupported(Expected(karpenter), kubernetes) == "" }); i >= 0 {
		return known[i]
	}
	return known[len(known)-1]
}
