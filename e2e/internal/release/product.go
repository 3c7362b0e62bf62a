package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"
)

// Product is Karpenter's core, or a provider that embeds it and numbers its releases itself.
type Product struct {
	Name, Module string
	// Releases are the measured ones, newest first.
	Releases []Release
	// Newest has the newest known release of every minor version, measured or not.
	Newest []string
	// WhyNoOlder completes "plumbline runs 1.0 and later".
	WhyNoOlder string
}

// Release is one of a product's, and the core in it. A build checks that against its go.mod.
type Release struct{ Version, Core string }

// Core is Karpenter itself.
func Core() Product {
	return Product{
		Name: "Karpenter", Module: KarpenterModule, WhyNoOlder: ", whose karpenter.sh/v1 API every spec is written in",
		Newest:   strings.Fields("v1.0.9 v1.1.5 v1.2.5 v1.3.5 v1.4.2 v1.5.5 v1.6.4 v1.7.2 v1.8.3 v1.9.1 v1.10.1 v1.11.2 v1.12.1 v1.13.0 v1.14.3 v1.15.3"),
		Releases: lo.FilterMap(table, func(m minor, _ int) (Release, bool) { return Release{m.measured, m.measured}, m.measured != "" }),
	}
}

// EmbedsCore reports whether the product's numbers are not the core's.
func (p Product) EmbedsCore() bool { return p.Module != KarpenterModule }

// Versions lists the measured releases, newest first.
func (p Product) Versions() []string {
	return lo.Map(p.Releases, func(r Release, _ int) string { return r.Version })
}

// Default is the newest known release.
func (p Product) Default() string { return p.Releases[0].Version }

// Parse reads a version as a user writes it.
func (p Product) Parse(input string) (string, error) {
	return match(p.Name, input, p.Versions(), p.WhyNoOlder)
}

// KnownCore returns the core in one of the product's releases, or "" if only its go.mod can tell.
func (p Product) KnownCore(version string) string {
	if !p.EmbedsCore() {
		return version
	}
	known, _ := lo.Find(p.Releases, func(r Release) bool { return r.Version == version })
	return known.Core
}

// ForCore returns the product's release that goes with a core: the known one of that minor version, or else its first.
// A core without a number counts as the newest.
func (p Product) ForCore(core string) string {
	wanted := semver.MajorMinor(cmp.Or(Numbered(core), DefaultKarpenter))
	// In 1.0 the core's patch number is a release of its providers too.
	if wanted == "v1.0" {
		return Numbered(core)
	}
	return lo.FindOrElse(p.Versions(), wanted+".0", func(version string) bool { return semver.MajorMinor(version) == wanted })
}

// Notices says what a reader must know about the results of these releases. Either may be a name that is not a version.
func (p Product) Notices(version, kubernetes string) (notices []string) {
	name := lo.Ternary(p.EmbedsCore(), "The "+p.Name, p.Name)
	switch numbered := Numbered(version); {
	case numbered == "" || slices.Contains(p.Versions(), numbered):
	case semver.Compare(numbered, p.Default()) > 0:
		notices = append(notices, fmt.Sprintf("%s %s is newer than any that this plumbline knows, so it is assumed to behave like %s", name, numbered, p.Default()))
	default:
		notices = append(notices, fmt.Sprintf("%s %s is not one of the measured releases, so it is assumed to behave like those around it", name, numbered))
	}
	if Generationless.Has(version) {
		notices = append(notices, "Karpenter 1.0 reports no observedGeneration, so its conditions are taken as they stand")
	}
	if semver.Compare(Numbered(kubernetes), DefaultKubernetes) > 0 {
		notices = append(notices, fmt.Sprintf("Kubernetes %s is newer than any that this plumbline knows, so it is run as %s is", kubernetes, DefaultKubernetes))
	}
	return notices
}

// Tagged returns a core's version if that is a release's. One between releases gives "", which counts as the newest.
func Tagged(core string) string {
	if semver.Prerelease(core) != "" {
		return ""
	}
	return Numbered(core)
}
