package release

import (
	"fmt"
	"slices"

	"golang.org/x/mod/semver"
)

// oldestSupported is Karpenter's compatibility table (karpenter.sh/docs/upgrading/compatibility): the oldest release for each Kubernetes.
var oldestSupported = map[string]string{
	"v1.30": "v1.0", "v1.31": "v1.0.5", "v1.32": "v1.2", "v1.33": "v1.5", "v1.34": "v1.6", "v1.35": "v1.9", "v1.36": "v1.13", "v1.37": "v1.15",
}

// Unsupported says why a pair is outside Karpenter's compatibility table. It is empty for one inside, and if either name is no version.
func Unsupported(karpenter, kubernetes string) string {
	karpenter, minor := Numbered(karpenter), semver.MajorMinor(Numbered(kubernetes))
	switch oldest, listed := oldestSupported[minor]; {
	case karpenter == "" || minor == "" || semver.Compare(minor, "v1.30") < 0:
	case !listed:
		return fmt.Sprintf("Karpenter's compatibility table names no release for Kubernetes %s", minor[1:])
	case semver.Compare(karpenter, oldest) < 0:
		return fmt.Sprintf("Karpenter's compatibility table wants %s or later on Kubernetes %s", oldest[1:], minor[1:])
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

// Notices says what a reader must know about the results of these releases. Either may be a name that is no version.
func Notices(karpenter, kubernetes string) (notices []string) {
	switch numbered := Numbered(karpenter); {
	case numbered == "":
	case IsNewer(numbered):
		notices = append(notices, fmt.Sprintf("Karpenter %s is newer than any that this plumbline knows, so it is held to what %s does", numbered, DefaultKarpenter))
	case !slices.Contains(KarpenterVersions(), numbered):
		notices = append(notices, fmt.Sprintf("Karpenter %s is not one of the measured releases, so what it is held to comes from those around it", numbered))
	}
	if Generationless.Has(karpenter) {
		notices = append(notices, "Karpenter 1.0 reports no observedGeneration, so its conditions are taken as they stand")
	}
	if semver.Compare(Numbered(kubernetes), DefaultKubernetes) > 0 {
		notices = append(notices, fmt.Sprintf("Kubernetes %s is newer than any that this plumbline knows, so it is run as %s is", kubernetes, DefaultKubernetes))
	}
	return notices
}
