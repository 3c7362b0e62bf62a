// Package attempt is one run of one spec on one cluster: what it is given, what it made, and how it ended.
package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient/wait"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

const (
	pollInterval = 10 * time.Millisecond
	// housekeepingTimeout bounds set-up, reset and the gathering of evidence, each of which takes about a second.
	housekeepingTimeout = time.Minute
)

// Config is what an attempt is told of its environment and its spec.
type Config struct {
	Releases cluster.Releases
	Lacks    capability.Lacks
	Needs    []capability.Capability
	Roles    role.Cloud
	// Settings are those that Karpenter has throughout the spec.
	Settings map[string]string
	// WaitLimit is how long real machines may take, if the cluster has any.
	WaitLimit time.Duration
	// AtScale says that the history will be large.
	AtScale bool
	// Logs has what the cluster has logged since the attempt before this one.
	Logs *cluster.Logs
	// Progress is told of each of the spec's steps.
	Progress func(step string)
}

// Attempt is the state behind a Scenario.
type Attempt struct {
	*cluster.Session
	Config    Config
	Namespace string
	NodeClass client.Object

	mu         sync.Mutex
	created    []client.Object
	finalizers []specFinalizer
	subjects   []history.Ref
	boundaries map[release.Set]bool
	cause      error

	noting sync.Mutex
	// steps is how many of the spec's have been noted.
	steps int
}

// Begin gives a spec its namespace and NodeClass on a clean cluster, and starts recording.
// The error is a [health.CrashError] if Karpenter crashed before that was done.
func Begin(ctx context.Context, c cluster.Cluster, config Config) (*Attempt, error) {
	a := &Attempt{Session: cluster.NewSession(c, config.Releases, config.Lacks, config.Needs), Config: config}
	err := a.setUp(ctx)
	if err == nil {
		return a, nil
	}
	a.StopRecording()
	switch report := a.StopWatching(ctx); {
	case report.Crash != nil:
		return nil, report.Crash
	case ctx.Err() == nil:
		return nil, cmp.Or(report.Broken, err)
	}
	return nil, err
}

// Declares reports whether the spec has a need.
func (a *Attempt) Declares(need capability.Capability) bool {
	return slices.Contains(a.Config.Needs, need)
}

func (a *Attempt) setUp(ctx context.Context) error {
	limit, settings := housekeepingTimeout, a.Config.Settings
	// A shared cluster's Karpenter has run since earlier specs, and one that may restart it counts on a fresh one.
	restarts := len(settings) > 0 || a.Isolation.Shared() && a.Declares(capability.KarpenterControl)
	if restarts {
		limit += cluster.ResetTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(a.Alive(), cancel)()

	if err := a.Connect(ctx); err != nil {
		return err
	}
	if err := a.createNamespace(ctx); err != nil {
		return err
	}
	a.NodeClass = a.Isolation.NodeClass()
	if err := a.Create(ctx, a.NodeClass); err != nil {
		return fmt.Errorf("creating the NodeClass: %w", err)
	}
	if err := a.Record(ctx, history.Options{Upgraded: capability.Upgrades(a.Config.Needs), Packed: a.Config.AtScale}); err != nil {
		return err
	}
	if restarts {
		if err := cmp.Or(a.StopKarpenter(ctx), a.StartKarpenter(ctx, settings)); err != nil {
			return fmt.Errorf("starting Karpenter with the spec's gates and settings: %w", err)
		}
	}
	return kube.Poll(ctx, "the NodeClass to be ready", housekeepingTimeout/2, func(ctx context.Context) error {
		cloud := a.Cluster.Cloud()
		return cmp.Or(cloud.UnimplementedCall(ctx), cloud.NodeClassReady(ctx, a.API, a.NodeClass.GetName()))
	})
}

func (a *Attempt) createNamespace(ctx context.Context) error {
	namespace := a.Isolation.Namespace()
	if err := a.API.Create(ctx, namespace); err != nil {
		return fmt.Errorf("creating the spec's namespace: %w", err)
	}
	a.Namespace = namespace.Name
	// Pods are refused until the controller manager has made this account.
	hasAccount := func(ctx context.Context) (bool, error) {
		err := a.API.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: "default"}, &corev1.ServiceAccount{})
		return err == nil, client.IgnoreNotFound(err)
	}
	if err := wait.For(hasAccount, wait.WithContext(ctx), wait.WithInterval(pollInterval), wait.WithImmediate()); err != nil {
		return fmt.Errorf("waiting for the namespace's service account: %w", err)
	}
	return nil
}

// Reset readies the cluster for another spec, after the verdict.
func (a *Attempt) Reset(ctx context.Context) error {
	return cluster.Diagnose(a.Cluster, a.Isolation.Reset(ctx, a.API, a.Namespace, a.created))
}

// NoteSteps passes the calls of Ginkgo's By since it was last called on to the history and the progress display.
func (a *Attempt) NoteSteps() {
	a.noting.Lock()
	defer a.noting.Unlock()
	// Once the spec is over, Ginkgo's report has fewer steps than have been noted.
	for _, step := range lo.Drop(ginkgo.CurrentSpecReport().SpecEvents.WithType(types.SpecEventByStart), a.steps) {
		a.steps++
		// No virtual time has passed since, as every wait begins by noting the steps.
		at := lo.Ternary(a.Clock == nil, step.TimelineLocation.Time, a.Clock.Now())
		a.Recorder.Add(history.Record{Time: at, Step: step.Message})
		a.Config.Progress(step.Message)
	}
}

// Approve fits an object that is about to be stored to the attempt's isolation, or refuses it.
func (a *Attempt) Approve(object client.Object) error {
	if err := a.Isolation.Confine(object); err != nil {
		return err
	}
	return a.Isolation.Admit(object)
}

// Create makes an object that the reset will remove.
func (a *Attempt) Create(ctx context.Context, object client.Object) error {
	if err := a.Approve(object); err != nil {
		return err
	}
	wanted := slices.Clone(object.GetFinalizers())
	if err := kube.CreateStrictly(ctx, a.API, object); err != nil {
		return err
	}
	// Only now has a generated name been filled in. Admission may have added finalizers of its own.
	a.NoteFinalizers(object, lo.Without(object.GetFinalizers(), wanted...))
	a.mu.Lock()
	defer a.mu.Unlock()
	// The spec may go on to change its copy.
	snapshot, _ := object.DeepCopyObject().(client.Object)
	a.created = append(a.created, snapshot)
	return nil
}

// LookAt notes the objects that the spec is asserting on, so that a failure can show their history.
func (a *Attempt) LookAt(subjects ...history.Ref) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.subjects = subjects
}

// EndWith notes the error that is about to end the spec.
func (a *Attempt) EndWith(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cause == nil {
		a.cause = cause
	}
}

// NoteBoundary remembers that the spec asked whether it is on these releases, and the answer that it got.
func (a *Attempt) NoteBoundary(releases release.Set, on bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.boundaries == nil {
		a.boundaries = map[release.Set]bool{}
	}
	a.boundaries[releases] = on
}

// Boundaries returns the answers so far. It is never nil.
func (a *Attempt) Boundaries() map[release.Set]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return lo.Assign(a.boundaries)
}
