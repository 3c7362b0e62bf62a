package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
)

const upgradeTimeout = 5 * time.Minute

// ErrOutOfTurn refuses an upgrade that has been made, and a rollback with none to undo.
var ErrOutOfTurn = errors.New("it is out of turn")

// Upgrader is a cluster that started on older releases.
type Upgrader interface {
	// UpgradeKarpenter applies the new CRDs, and then swaps the controller.
	UpgradeKarpenter(ctx context.Context, settings map[string]string) error
	// RollBackKarpenter swaps the controller back, and then the CRDs.
	RollBackKarpenter(ctx context.Context, settings map[string]string) error
	UpgradeKubernetes(ctx context.Context) error
}

// UpgradeKarpenter moves to the release under test.
func (a *Attempt) UpgradeKarpenter(ctx context.Context) error {
	if a.running.Karpenter == a.Target.Karpenter {
		return fmt.Errorf("%w: Karpenter %s runs already", ErrOutOfTurn, a.Target.Karpenter)
	}
	return a.swapKarpenter(ctx, a.Target.Karpenter, Upgrader.UpgradeKarpenter)
}

// RollBackKarpenter moves back to the release that the attempt started on.
func (a *Attempt) RollBackKarpenter(ctx context.Context) error {
	if a.running.Karpenter == a.Origin.Karpenter {
		return fmt.Errorf("%w: there is no upgrade to undo", ErrOutOfTurn)
	}
	return a.swapKarpenter(ctx, a.Origin.Karpenter, Upgrader.RollBackKarpenter)
}

func (a *Attempt) swapKarpenter(ctx context.Context, version string, swap func(Upgrader, context.Context, map[string]string) error) error {
	a.health.Pause(health.Karpenter)
	defer a.health.Resume(health.Karpenter)
	a.running.Karpenter = version
	a.noteController(history.Controller{})
	a.noteController(history.Controller{Running: true, Settings: a.Settings, Release: a.RunningRelease()})
	return a.upgrade(ctx, func(ctx context.Context, cluster Upgrader) error { return swap(cluster, ctx, a.Settings) })
}

// UpgradeKubernetes moves the control plane to the release under test.
func (a *Attempt) UpgradeKubernetes(ctx context.Context) error {
	if a.running.Kubernetes == a.Target.Kubernetes {
		return fmt.Errorf("%w: Kubernetes %s runs already", ErrOutOfTurn, a.Target.Kubernetes)
	}
	a.running.Kubernetes = a.Target.Kubernetes
	a.health.Pause()
	defer func() {
		a.health.Resume()
		if a.isKarpenterStopped() {
			a.health.Pause(health.Karpenter)
		}
	}()
	return a.upgrade(ctx, func(ctx context.Context, cluster Upgrader) error { return cluster.UpgradeKubernetes(ctx) })
}

func (a *Attempt) upgrade(ctx context.Context, change func(context.Context, Upgrader) error) error {
	ctx, cancel := context.WithTimeout(ctx, upgradeTimeout)
	defer cancel()
	cluster, able := a.Cluster.(Upgrader)
	if !able {
		return errors.New("this cluster cannot be upgraded")
	}
	if err := change(ctx, cluster); err != nil {
		return err
	}
	reported, err := a.checkVersions(ctx)
	if err != nil || a.running == a.Target {
		a.UpgradedTo = reported
	}
	return err
}

// RunningRelease is [Config.Release] or, before an upgrade and after its rollback, the older one.
func (a *Attempt) RunningRelease() string {
	if a.running.Karpenter != a.Target.Karpenter {
		return a.OlderRelease
	}
	return a.Release
}

// RunningKubernetes is the release that the API server is now.
func (a *Attempt) RunningKubernetes() string {
	return cmp.Or(a.running.Kubernetes, a.Reported.Kubernetes)
}
