// Package attempt is one run of one spec on one cluster: what it is given, what it made, and how it ended.
package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

const (
	pollInterval = 50 * time.Millisecond
	// housekeepingTimeout bounds set-up, reset and the gathering of evidence, each of which takes about a second.
	housekeepingTimeout = time.Minute
)

// ConflictBackoff outlasts a burst of writes by controllers to the object that is being edited.
var ConflictBackoff = wait.Backoff{Steps: 100, Duration: 20 * time.Millisecond, Jitter: 1}

// Config is what an attempt is told of its site and its spec.
type Config struct {
	Lacks capability.Lacks
	// Release is the Karpenter release under test. It is empty for one that has no number, which counts as the newest.
	Release string
	// OlderRelease is the one that an upgrade starts on. Both are the core's, whereas Origin and Target go by the provider's numbers.
	OlderRelease string
	// Origin is what the cluster must report at the start, and Target after any upgrade. They are empty if no version was asked for.
	Origin, Target release.Pair
	Needs          []capability.Capability
	// Settings are those that Karpenter has throughout the spec.
	Settings map[string]string
	// WaitLimit is how long real machines may take, if the site has any.
	WaitLimit time.Duration
	// AtScale says that the history will be large.
	AtScale bool
}

// Declares reports whether the spec has a need.
func (c Config) Declares(need capability.Capability) bool { return slices.Contains(c.Needs, need) }

// Attempt is the state behind a Scenario.
type Attempt struct {
	Config
	Cluster   Cluster
	Terms     Terms
	API       client.Client
	Recorder  *history.Recorder
	Namespace string
	NodeClass client.Object
	// NoteSteps brings the history and the progress display up to date with the spec's steps.
	NoteSteps func()
	// KarpenterLog returns what the controller has logged during the attempt.
	KarpenterLog func(context.Context) ([]byte, error)
	// Reported is what the cluster said it was at the start, and UpgradedTo after an upgrade.
	Reported, UpgradedTo release.Pair
	running              release.Pair
	health               *health.Monitor

	mu               sync.Mutex
	created          []client.Object
	finalizers       []specFinalizer
	subjects         []history.Ref
	boundaries       map[release.Set]bool
	cause            error
	karpenterStopped bool
	ended            bool
}

// Begin gives a spec its namespace and node class on a clean cluster, and starts recording.
// The error is a [health.CrashError] if Karpenter crashed before that was done.
func Begin(ctx context.Context, cluster Cluster, config Config) (*Attempt, error) {
	a := &Attempt{Config: config, Cluster: cluster, Terms: cluster.Terms(config.Needs), NoteSteps: func() {}, running: config.Origin, health: health.Watch(cluster)}
	err := a.setUp(ctx)
	if err == nil {
		return a, nil
	}
	if a.Recorder != nil {
		a.Recorder.Stop()
	}
	switch report := a.health.Stop(ctx); {
	case report.Crash != nil:
		return nil, cmp.Or[error](UnimplementedCall(ctx, a.AWS()), report.Crash)
	case ctx.Err() == nil:
		return nil, cmp.Or(report.Broken, err)
	}
	return nil, err
}

// Alive ends when a component dies or hangs, with that as its cause.
func (a *Attempt) Alive() context.Context { return a.health.Alive() }

func (a *Attempt) setUp(ctx context.Context) (err error) {
	limit := housekeepingTimeout
	if len(a.Settings) > 0 {
		limit += resetTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(a.Alive(), cancel)()
	if a.API, err = kube.NewClient(a.Cluster.KubernetesRestConfig()); err != nil {
		return err
	}
	namespace := a.Terms.Namespace()
	if err := a.API.Create(ctx, namespace); err != nil {
		return fmt.Errorf("creating the spec's namespace: %w", err)
	}
	// Pods are refused until the controller manager has made this account.
	account := client.ObjectKey{Namespace: namespace.Name, Name: "default"}
	if err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := a.API.Get(ctx, account, &corev1.ServiceAccount{})
		return err == nil, client.IgnoreNotFound(err)
	}); err != nil {
		return fmt.Errorf("waiting for the namespace's service account: %w", err)
	}
	a.Namespace, a.NodeClass = namespace.Name, a.Terms.NodeClass()
	if a.Reported, err = a.checkVersions(ctx); err != nil {
		return err
	}
	if err := a.Create(ctx, a.NodeClass); err != nil {
		return fmt.Errorf("creating the node class: %w", err)
	}
	if a.Recorder, err = a.Terms.Record(ctx, a); err != nil {
		return fmt.Errorf("starting the recorder: %w", err)
	}
	a.Recorder.SetRelease(a.Release)
	if a.Declares(capability.KarpenterUpgrade) {
		a.Recorder.SetUpgradedFrom(a.OlderRelease)
	}
	if len(a.Settings) > 0 {
		if err := cmp.Or(a.StopKarpenter(ctx), a.StartKarpenter(ctx, a.Settings)); err != nil {
			return fmt.Errorf("starting Karpenter with the spec's gates and settings: %w", err)
		}
	}
	return a.awaitClassReady(ctx)
}

// Approve fits an object that is about to be stored to the attempt's terms, or refuses it.
func (a *Attempt) Approve(object client.Object) error {
	if err := a.Terms.Confine(object); err != nil {
		return err
	}
	return a.Terms.Admit(object)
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

// StopKarpenter stops the controller.
func (a *Attempt) StopKarpenter(ctx context.Context) error {
	a.health.Pause(health.Karpenter)
	defer a.noteController(history.Controller{})
	return a.Cluster.StopKarpenter(ctx)
}

// StartKarpenter starts the controller.
func (a *Attempt) StartKarpenter(ctx context.Context, settings map[string]string) error {
	a.noteController(history.Controller{Running: true, Settings: settings})
	defer a.health.Resume(health.Karpenter)
	return a.Cluster.StartKarpenter(ctx, settings)
}

func (a *Attempt) noteController(controller history.Controller) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.karpenterStopped = !controller.Running
	if !a.ended {
		a.Recorder.Add(history.Record{Time: time.Now(), Controller: &controller})
	}
}

func (a *Attempt) isKarpenterStopped() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.karpenterStopped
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
