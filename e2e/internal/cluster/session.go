package cluster

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// upgradeTimeout allows for kubeadm, which takes minutes.
const upgradeTimeout = 15 * time.Minute

// Releases are what a cluster starts on, and what any upgrade takes it to.
type Releases struct {
	// Origin and Target are what it must report, in the provider's numbers. They are empty if no version was asked for.
	Origin, Target release.Pair
	// OriginCore and TargetCore are the core's releases. One that has no number is empty, and counts as the newest.
	OriginCore, TargetCore string
}

// Session is one use of a cluster. It watches the components' health, records, and stops, starts and upgrades Karpenter, so that the three agree.
type Session struct {
	Releases
	Cluster   Cluster
	Isolation Isolation
	API       client.Client
	// Recorder is nil until [Session.Record].
	Recorder *history.Recorder
	Lacks    capability.Lacks
	Clock    *clock.Clock
	// Reported is what the cluster said it was at the start, and UpgradedTo after an upgrade.
	Reported, UpgradedTo release.Pair

	health  *health.Monitor
	running release.Pair
	core    string

	mu                       sync.Mutex
	karpenterStopped, closed bool
}

// NewSession starts to watch a cluster, which [Session.StopWatching] ends.
func NewSession(c Cluster, releases Releases, lacks capability.Lacks, needs []capability.Capability) *Session {
	return &Session{Releases: releases, Cluster: c, Isolation: c.Isolation(needs), Lacks: lacks, Clock: c.Clock(), health: health.Watch(c), running: releases.Origin, core: releases.OriginCore}
}

// Connect makes the client, and checks that the cluster is what was asked for.
func (s *Session) Connect(ctx context.Context) (err error) {
	if s.API, err = kube.NewClient(s.Cluster.KubernetesRestConfig()); err != nil {
		return err
	}
	s.Reported, err = s.checkVersions(ctx)
	return err
}

// Record starts the recording, which [Session.StopRecording] ends.
func (s *Session) Record(ctx context.Context, options history.Options) (err error) {
	options.Clock = s.Clock
	if s.Recorder, err = s.Isolation.Record(ctx, options); err != nil {
		return fmt.Errorf("starting the recorder: %w", err)
	}
	s.Recorder.SetRelease(s.TargetCore)
	if s.Origin.Karpenter != s.Target.Karpenter || s.OriginCore != s.TargetCore {
		s.Recorder.SetUpgradedFrom(s.OriginCore)
	}
	return nil
}

// Alive ends when a component dies or hangs, with that as its cause.
func (s *Session) Alive() context.Context { return s.health.Alive() }

// StopWatching says how the components fared. A crash for a call that the simulated cloud does not implement is not Karpenter's.
func (s *Session) StopWatching(ctx context.Context) health.Report {
	report := s.health.Stop(ctx)
	if report.Crash == nil {
		return report
	}
	if err := s.Cluster.Cloud().UnimplementedCall(ctx); err != nil {
		report.Broken, report.Crash = err, nil
	}
	return report
}

// StopRecording returns the history, or nil if there is none.
func (s *Session) StopRecording() *history.History {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.Recorder == nil {
		return nil
	}
	return s.Recorder.Stop()
}

// StopKarpenter stops the controller.
func (s *Session) StopKarpenter(ctx context.Context) error {
	s.health.Pause(health.Karpenter)
	defer s.note(history.Controller{})
	return s.Cluster.StopKarpenter(ctx)
}

// StartKarpenter starts the controller.
func (s *Session) StartKarpenter(ctx context.Context, settings map[string]string) error {
	s.note(history.Controller{Running: true, Settings: settings})
	defer s.health.Resume(health.Karpenter)
	return s.Cluster.StartKarpenter(ctx, settings)
}

// KarpenterStopped reports whether the controller was stopped, and has not been started since.
func (s *Session) KarpenterStopped() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.karpenterStopped
}

func (s *Session) note(controller history.Controller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.karpenterStopped = !controller.Running
	if s.Recorder != nil && !s.closed {
		s.Recorder.Add(history.Record{Time: s.Clock.Now(), Controller: &controller})
	}
}

// UpgradeKarpenter moves to the target release.
func (s *Session) UpgradeKarpenter(ctx context.Context, settings map[string]string) error {
	s.running.Karpenter, s.core = s.Target.Karpenter, s.TargetCore
	return s.swapKarpenter(ctx, settings, s.Cluster.UpgradeKarpenter)
}

// RollBackKarpenter moves back to the release that the cluster started on.
func (s *Session) RollBackKarpenter(ctx context.Context, settings map[string]string) error {
	s.running.Karpenter, s.core = s.Origin.Karpenter, s.OriginCore
	return s.swapKarpenter(ctx, settings, s.Cluster.RollBackKarpenter)
}

func (s *Session) swapKarpenter(ctx context.Context, settings map[string]string, swap func(context.Context, map[string]string) error) error {
	s.health.Pause(health.Karpenter)
	defer s.health.Resume(health.Karpenter)
	if !s.KarpenterStopped() {
		s.note(history.Controller{})
	}
	s.note(history.Controller{Running: true, Settings: settings, Release: s.core})
	return s.upgrade(ctx, func(ctx context.Context) error { return swap(ctx, settings) })
}

// UpgradeKubernetes moves the control plane to the target release.
func (s *Session) UpgradeKubernetes(ctx context.Context, settings map[string]string) error {
	s.running.Kubernetes = s.Target.Kubernetes
	s.health.Pause()
	defer func() {
		s.health.Resume()
		if s.KarpenterStopped() {
			s.health.Pause(health.Karpenter)
		}
	}()
	if s.Cluster.OutageEndsKarpenter() && !s.KarpenterStopped() {
		s.note(history.Controller{})
		defer s.note(history.Controller{Running: true, Settings: settings})
	}
	return s.upgrade(ctx, s.Cluster.UpgradeKubernetes)
}

func (s *Session) upgrade(ctx context.Context, change func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, upgradeTimeout)
	defer cancel()
	if err := change(ctx); err != nil {
		return err
	}
	reported, err := s.checkVersions(ctx)
	if err != nil || s.running == s.Target {
		s.UpgradedTo = reported
	}
	return err
}

// Running returns the releases that run now. Where none was asked for, they are those that the cluster reported.
func (s *Session) Running() release.Pair { return cmp.Or(s.running, s.Reported) }

// RunningCore returns the core's release that runs now.
func (s *Session) RunningCore() string { return s.core }

// ClockJump is how far the wall clock has parted from the monotonic one between two readings.
func ClockJump(start, now time.Time) time.Duration {
	return (now.Round(0).Sub(start.Round(0)) - now.Sub(start)).Abs()
}
