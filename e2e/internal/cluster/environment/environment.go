// Package environment is where a run takes place. It probes, builds and opens clusters, and hides their type from the commands, the runner and the workers.
package environment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/doctor"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// The types of cluster.
const (
	TypeLocal    = "local"
	TypeKind     = "kind"
	TypeExisting = "existing"
)

// Environment is made from flags, completed by Probe and then Build, and sent to the workers as JSON.
type Environment struct {
	Info
	Options
	Driver Driver
}

// Options are requests, which a type of cluster meets if it can.
type Options struct {
	// Attempts is how many the clusters will share, or 0 if that is not known.
	Attempts int
	// AtScale says that the clusters will be large.
	AtScale bool
	// Proxy asks for a fault proxy in every cluster, and Kubectl for a kubectl.
	Proxy, Kubectl bool
	// Cover asks for a Karpenter that is built with Go's coverage.
	Cover bool
	// VirtualClock asks for one. Build turns it off if the components cannot follow it.
	VirtualClock bool
	// ClockStart is when a virtual clock starts, unless it is zero.
	ClockStart time.Time
	// RealClockToo says that some clusters will have the real clock all the same.
	RealClockToo bool
}

// AllVirtual reports whether every cluster will have the virtual clock.
func (o Options) AllVirtual() bool { return o.VirtualClock && !o.RealClockToo }

// Driver is a type of cluster. Its exported fields go to the workers.
type Driver interface {
	// CheckUpgrade refuses an upgrade that the type cannot make.
	CheckUpgrade(from release.Pair) error
	// CheckVirtualClock says why the clusters can have only the real clock, if that is so.
	CheckVirtualClock() error
	// CleanUpCommand does what [Environment.CleanUp] does, for a run that never got to.
	CleanUpCommand() string

	probe(ctx context.Context, e *Environment, progress io.Writer) error
	examine(ctx context.Context, e *Environment) []doctor.Finding
	build(ctx context.Context, e *Environment, progress io.Writer) error
	cacheFolders(e *Environment) ([]string, error)
	logNames(e *Environment) []string
	kubectl(e *Environment) string
	open(ctx context.Context, e *Environment, name string, needs []capability.Capability) (cluster.Cluster, error)
	restartKept(ctx context.Context, e *Environment, dir *clusterdir.Dir, settings map[string]string) error
	cleanUp(ctx context.Context) error
}

var drivers = map[string]func() Driver{
	TypeLocal:    func() Driver { return &Local{} },
	TypeKind:     func() Driver { return &Kind{} },
	TypeExisting: func() Driver { return &Existing{} },
}

// UnmarshalJSON gives the driver its type.
func (e *Environment) UnmarshalJSON(content []byte) error {
	if err := json.Unmarshal(content, &e.Info); err != nil {
		return err
	}
	type plain Environment
	e.Driver = drivers[e.Cluster]()
	return json.Unmarshal(content, (*plain)(e))
}

const waitsTooLong = "on the real clock it would wait too long"

// OnRealClock returns a copy whose clusters have the real clock.
func (e *Environment) OnRealClock() *Environment {
	copied := *e
	copied.VirtualClock, copied.Lacks = false, lo.Assign(e.Lacks)
	copied.lackLongWaits()
	return &copied
}

func (e *Environment) lackLongWaits() {
	e.Lacks[capability.VirtualClock] = waitsTooLong
	if !e.Shared {
		e.Lacks[capability.NodeFault] = waitsTooLong
	}
}

// Probe finds out what the environment is and can do, without building or changing anything. It marks the errors that are [usererr.BadInput].
func (e *Environment) Probe(ctx context.Context, progress io.Writer) error {
	err := e.Driver.probe(ctx, e, progress)
	e.Lacks = lo.Assign(e.Lacks, providers.Lacks(e.provider()))
	if !e.VirtualClock {
		e.lackLongWaits()
	}
	if e.Cluster != TypeLocal {
		e.Lacks[capability.Faults] = "only on --cluster local can plumbline come between Karpenter and the API server"
		e.Lacks[capability.NoOtherNodes] = "only on --cluster local does Karpenter itself need no Node"
	}
	if e.UpgradeFrom.Karpenter == "" {
		e.Lacks[capability.KarpenterUpgrade] = "--upgrade-from names no Karpenter release"
	}
	if e.UpgradeFrom.Kubernetes == "" {
		e.Lacks[capability.KubernetesUpgrade] = "--upgrade-from names no Kubernetes release"
	}
	if err == nil {
		err = e.findCores(ctx, progress)
	}
	if err != nil {
		return err
	}
	if err := e.UpgradeFrom.CheckUpgradeTo(release.Numbered(e.Karpenter), e.Kubernetes); err != nil {
		return usererr.BadInput(fmt.Errorf("--upgrade-from %s: %w", e.UpgradeFrom.Flag(), err))
	}
	return nil
}

func (e *Environment) findCores(ctx context.Context, progress io.Writer) (err error) {
	if !e.Product().EmbedsCore() {
		return nil
	}
	e.Core, err = build.CoreOf(ctx, provider.ControllerOf(e.provider(), e.Karpenter), progress)
	if err == nil && e.UpgradeFrom.Karpenter != "" {
		e.OlderCore, err = build.CoreOf(ctx, provider.ControllerOf(e.provider(), e.UpgradeFrom.Karpenter), progress)
	}
	return err
}

// Examine says what an environment that has not been probed has and lacks.
func (e *Environment) Examine(ctx context.Context) []doctor.Finding { return e.Driver.examine(ctx, e) }

// Build gets what the clusters are made of.
func (e *Environment) Build(ctx context.Context, progress io.Writer) error {
	return e.Driver.build(ctx, e, progress)
}

// CacheFolders returns the folders of the cache that spare [Environment.Build] its work. Each one's name changes when its content would.
func (e *Environment) CacheFolders() ([]string, error) { return e.Driver.cacheFolders(e) }

// LogNames lists the logs that a cluster will have.
func (e *Environment) LogNames() []string { return e.Driver.logNames(e) }

// KubectlDir returns the folder of a kubectl that matches the clusters, or "".
func (e *Environment) KubectlDir() string { return e.Driver.kubectl(e) }

// HasProxy reports whether the cluster for a spec with these needs has a fault proxy, and so cannot be kept.
func (e *Environment) HasProxy(needs []capability.Capability) bool {
	return e.Proxy || e.Mutant != "" || slices.Contains(needs, capability.Faults)
}

// Open returns a cluster that is ready for a spec with these needs, or one whose Karpenter crashed as it started, which its Alive says.
func (e *Environment) Open(ctx context.Context, name string, needs ...capability.Capability) (cluster.Cluster, error) {
	return e.Driver.open(ctx, e, name, needs)
}

// CleanUp removes what workers left when they were stopped or died. It goes on even if ctx has ended.
func (e *Environment) CleanUp(ctx context.Context) error {
	if err := e.Driver.cleanUp(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("cleaning up: %w", err)
	}
	return nil
}

// Upgrading returns a copy of a probed environment, yet to be built, whose clusters upgrade from one controller to another.
func (e *Environment) Upgrading(ctx context.Context, from, to provider.Controller, progress io.Writer) (*Environment, error) {
	return e.with(ctx, to, from.String(), progress)
}

// Running returns a copy of a probed environment, yet to be built, whose clusters run another controller.
func (e *Environment) Running(ctx context.Context, other provider.Controller, progress io.Writer) (*Environment, error) {
	return e.with(ctx, other, "", progress)
}

func (e *Environment) with(ctx context.Context, to provider.Controller, upgradeFrom string, progress io.Writer) (*Environment, error) {
	var copied Environment
	content, err := json.Marshal(e)
	if err := cmp.Or(err, json.Unmarshal(content, &copied)); err != nil {
		return nil, err
	}
	copied.Provider, copied.Karpenter, copied.UpgradeFrom.Karpenter = to.Provider.Name(), to.String(), upgradeFrom
	return &copied, copied.findCores(ctx, progress)
}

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
	target = build.Request{Kubernetes: s.Kubernetes, Karpenter: provider.ControllerOf(e.provider(), e.Karpenter), Prebuilt: s.Prebuilt, Kubectl: e.Kubectl, Cover: e.Cover}
	origin = target
	origin.Cover = false
	origin.Kubernetes = cmp.Or(e.UpgradeFrom.Kubernetes, s.Kubernetes)
	origin.Karpenter = provider.ControllerOf(e.provider(), cmp.Or(e.UpgradeFrom.Karpenter, e.Karpenter))
	return target, origin
}

func (s Source) folders(e *Environment, of func(build.Request) (build.Backlog, error)) ([]string, error) {
	target, origin := s.requests(e)
	newer, newerErr := of(target)
	older, olderErr := of(origin)
	return slices.Compact(slices.Sorted(slices.Values(append(newer.Folders, older.Folders...)))), errors.Join(newerErr, olderErr)
}
