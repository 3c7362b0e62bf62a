package rehearse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/settings"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Wish is one side as the user gave it.
type Wish struct {
	// Karpenter is a release or a checkout, of the core or of the AWS provider.
	Karpenter release.Karpenter
	Settings  *settings.Settings
}

// ParseRelease reads a version of Karpenter, or the path of a checkout of the core or of the AWS provider.
func ParseRelease(input string) (release.Karpenter, error) {
	core, err := release.KWOK.Parse(input)
	if err == nil {
		return core, nil
	}
	if provider, err := release.AWS.Parse(input); err == nil {
		return provider, nil
	}
	return core, err
}

// onAWS returns the AWS provider's controller for a side, if there is one. A known release of the core goes by its minor
// version. Any other number is taken for the provider's own, which is what its users know.
func onAWS(wished release.Karpenter) (release.Karpenter, bool) {
	if wished.Checkout != "" {
		return wished, wished.AWS
	}
	version := wished.Version
	if slices.Contains(release.KarpenterVersions(), version) {
		version = release.AWSFor(version)
	}
	controller, err := release.AWS.Parse(version)
	return controller, err == nil
}

// onKWOK returns the core for a side, if there is one. Unless kwok was asked for, a release of the AWS provider stands for its core.
func onKWOK(wished release.Karpenter, asked release.Provider) (release.Karpenter, bool) {
	if wished.Checkout != "" {
		return wished, !wished.AWS
	}
	if asked == release.KWOK || slices.Contains(release.KarpenterVersions(), wished.Version) {
		return wished, true
	}
	return release.KWOK.Release(cmp.Or(release.AWS.KnownCore(wished.Version), wished.Version)), true
}

// chooseControllers runs the AWS provider where the manifests need it and both sides have a release of it, unless a provider is asked for.
func chooseControllers(from, to release.Karpenter, asked release.Provider, needsAWS bool) (a, b release.Karpenter, _ error) {
	a, hasFrom := onAWS(from)
	b, hasTo := onAWS(to)
	if asked == release.AWS || asked == "" && (from.AWS || to.AWS || needsAWS && hasFrom && hasTo) {
		switch {
		case !hasFrom || !hasTo:
			return a, b, fmt.Errorf("the AWS provider cannot play %s: it is run from 1.6 on, or from a checkout of its own", lo.Ternary(hasFrom, to, from))
		case a == b && from != to:
			return a, b, fmt.Errorf("the AWS provider %s would play both %s and %s, so nothing would be upgraded; --provider kwok runs the two cores", a, from, to)
		}
		return a, b, nil
	}
	a, hasFrom = onKWOK(from, asked)
	b, hasTo = onKWOK(to, asked)
	if !hasFrom || !hasTo {
		return a, b, errors.New("--provider kwok cannot run a checkout of the AWS provider")
	}
	return a, b, nil
}
