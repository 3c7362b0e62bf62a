package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"
)

// This file is for commands that run no specs, and so can take releases that plumbline has not measured.

// OfMinor returns the product's usual release of the same minor version: the measured one, or else the newest. It is empty for one that is not known.
func (p Product) OfMinor(version string) string {
	found, _ := lo.Find(slices.Concat(p.Versions(), p.Newest), func(known string) bool { return semver.MajorMinor(known) == semver.MajorMinor(version) })
	return found
}

// Has reports whether the product is known to have had a release.
func (p Product) Has(version string) bool {
	return slices.ContainsFunc(p.Newest, func(newest string) bool {
		return semver.MajorMinor(newest) == semver.MajorMinor(version) && semver.Compare(version, newest) <= 0
	})
}

// StandIns returns the releases whose files will do for a known one that is not measured, and that a module proxy lacks, the nearest first.
func (p Product) StandIns(version string) []string {
	if !p.Has(version) || slices.Contains(p.Versions(), version) {
		return nil
	}
	later, _, _ := lo.FindLastIndexOf(p.Versions(), func(measured string) bool { return semver.Compare(measured, version) > 0 })
	return lo.Without(lo.Uniq([]string{p.OfMinor(version), semver.MajorMinor(version) + ".0", later}), version, "")
}

// ParseAny reads any of the product's versions from the oldest minor one on. It returns "" for what is no version, and may be a path.
func (p Product) ParseAny(input, oldest string) (string, error) {
	want := "v" + strings.TrimPrefix(strings.TrimSpace(input), "v")
	switch {
	case !strings.Contains(want, ".") || !semver.IsValid(want) || semver.Prerelease(want)+semver.Build(want) != "":
		return "", nil
	case semver.Compare(want, "v"+oldest) < 0:
		return "", fmt.Errorf("%s %s is too old; valid choices: %s to %s", p.Name, want, oldest, semver.MajorMinor(p.Default())[1:])
	case IsFullVersion(want) || semver.Major(want) == "v0":
		return semver.Canonical(want), nil
	case p.OfMinor(want) == "":
		return "", fmt.Errorf("unknown %s version %q; valid choices: %s to %s, or a later one written in full", p.Name, input, oldest, semver.MajorMinor(p.Default())[1:])
	}
	return p.OfMinor(want), nil
}

// ParseAnyKubernetes reads a version from 1.29, as EKS and AKS write it too.
func ParseAnyKubernetes(input string) (string, error) {
	const oldest = "v1.29"
	want, _, _ := strings.Cut("v"+strings.TrimPrefix(strings.TrimSpace(input), "v"), "-")
	known := KubernetesVersions()
	switch {
	case !strings.Contains(want, ".") || !semver.IsValid(want) || semver.Compare(want, oldest) < 0:
		return "", fmt.Errorf("unknown Kubernetes version %q; valid choices: %s to %s, or a later one written in full", input, oldest[1:], semver.MajorMinor(DefaultKubernetes)[1:])
	case semver.Compare(want, semver.MajorMinor(known[len(known)-1])) < 0:
		return semver.Canonical(want), nil
	}
	return ParseKubernetes(want)
}

// NewestKubernetes returns the newest minor version that Karpenter's compatibility table has for a release from 0.36.
func NewestKubernetes(karpenter string) string {
	row, _ := lo.Find(table, func(m minor) bool { return m.kubernetes != "" && semver.Compare(karpenter, "v"+m.since) >= 0 })
	return lo.CoalesceOrEmpty(row.kubernetes, lo.Ternary(semver.Compare(karpenter, "v0.37") < 0, "v1.29", "v1.30"))
}
