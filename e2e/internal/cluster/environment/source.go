package environment

import (
	"cmp"
	"errors"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/provider"
)

// Source says where the Kubernetes of plumbline's own clusters comes from.
type Source struct {
	// Kubernetes is the version to build or download, which the user's own binaries or image may not be.
	Kubernetes string
	Prebuilt   bool
}

// CleanUpCommand is the same for every cluster of plumbline's own.
func (Source) CleanUpCommand() string { return "plumbline down" }

// requests returns what to build for the releases under test, and for those that upgrades start on.
func (s Source) requests(e *Environment) (target, origin build.Request) {
	target = build.Request{Kubernetes: s.Kubernetes, Karpenter: provider.ControllerOf(e.provider(), e.Karpenter), Prebuilt: s.Prebuilt, Kubectl: e.Kubectl}
	origin = target
	origin.Kubernetes = cmp.Or(e.UpgradeFrom.Kubernetes, s.Kubernetes)
	origin.Karpenter = provider.ControllerOf(e.provider(), cmp.Or(e.UpgradeFrom.Karpenter, e.Karpenter))
	return target, origin
}

func (s Source) folders(e *Environment, of func(build.Request) ([]string, error)) ([]string, error) {
	target, origin := s.requests(e)
	newer, newerErr := of(target)
	older, olderErr := of(origin)
	return slices.Compact(slices.Sorted(slices.Values(append(newer, older...)))), errors.Join(newerErr, olderErr)
}
