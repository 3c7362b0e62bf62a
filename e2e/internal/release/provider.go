package release

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/mod/semver"
)

// Provider is the cloud provider that a controller is built with. Each numbers its releases itself.
type Provider string

// The providers that plumbline runs.
const (
	KWOK Provider = "kwok"
	AWS  Provider = "aws"
)

// AWSModule is the Go module of the AWS provider, and DefaultAWS the release that a run uses unless told otherwise.
const (
	AWSModule  = "github.com/aws/karpenter-provider-aws"
	DefaultAWS = "v1.15.0"
)

// awsCores has the core that each known release of the AWS provider embeds. A build holds this against the release's go.mod.
var awsCores = map[string]string{DefaultAWS: "v1.15.0", "v1.14.4": "v1.14.3", "v1.8.2": "v1.8.0", "v1.6.2": "v1.6.1"}

// Versions lists the provider's known releases, newest first.
func (p Provider) Versions() []string {
	if p == AWS {
		return []string{DefaultAWS, "v1.14.4", "v1.8.2", "v1.6.2"}
	}
	return KarpenterVersions()
}

// Default is the newest known release.
func (p Provider) Default() string { return p.Versions()[0] }

// Module is the Go module that the controller is built from.
func (p Provider) Module() string {
	if p == AWS {
		return AWSModule
	}
	return KarpenterModule
}

// Product is what the versions are those of, for a reader.
func (p Provider) Product() string {
	if p == AWS {
		return awsProduct
	}
	return "Karpenter"
}

const awsProduct = "AWS provider"

// KnownCore returns the core release that one of the provider's embeds, or "" if only its go.mod can tell.
func (p Provider) KnownCore(version string) string {
	if p == AWS {
		return awsCores[version]
	}
	return version
}

// AWSFor returns the AWS provider's release that goes with a core: the known one of that minor version, or else its first.
// A core without a number counts as the newest.
func AWSFor(core string) string {
	minor := semver.MajorMinor(cmp.Or(Numbered(core), DefaultKarpenter))
	// In 1.0 the core's patch number is a release of the provider too.
	if minor == "v1.0" {
		return Numbered(core)
	}
	for _, version := range AWS.Versions() {
		if semver.MajorMinor(version) == minor {
			return version
		}
	}
	return minor + ".0"
}

// Release is the controller of one of the provider's releases.
func (p Provider) Release(version string) Karpenter {
	return Karpenter{Version: version, AWS: p == AWS}
}

// Notices is [Notices] for one of the provider's releases.
func (p Provider) Notices(version, kubernetes string) []string {
	if p != AWS {
		return Notices(version, kubernetes)
	}
	notices := Notices("", kubernetes)
	switch numbered := Numbered(version); {
	case numbered == "" || slices.Contains(p.Versions(), numbered):
	case semver.Compare(numbered, DefaultAWS) > 0:
		notices = append(notices, fmt.Sprintf("The AWS provider %s is newer than any that this plumbline knows, so it is held to what %s does", numbered, DefaultAWS))
	default:
		notices = append(notices, fmt.Sprintf("The AWS provider %s is not one of the measured releases, so what it is held to comes from those around it", numbered))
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
