package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Setting is one of Karpenter's settings, by its environment variable, such as FEATURE_GATES.
type Setting struct{ Name, Value string }

// GateOn turns a feature gate on for one start of Karpenter.
func GateOn(gate Gate) Setting { return Setting{release.GatesSetting, string(gate) + "=true"} }

// GateOff turns a feature gate off for one start of Karpenter.
func GateOff(gate Gate) Setting { return Setting{release.GatesSetting, string(gate) + "=false"} }

// environment applies settings to a copy of base. Feature gates add up, and of two values for one the later wins.
func environment(base map[string]string, settings []Setting) map[string]string {
	env := map[string]string{}
	maps.Copy(env, base)
	for _, setting := range settings {
		if setting.Name == release.GatesSetting {
			setting.Value = release.JoinGates(env[setting.Name], setting.Value)
		}
		env[setting.Name] = setting.Value
	}
	return env
}

// StopKarpenter kills the controller.
func (s *Scenario) StopKarpenter(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	s.require(KarpenterControl)
	s.must(s.attempt.StopKarpenter(ctx))
	return s.now(ctx, "Karpenter's stop")
}

// StartKarpenter starts a stopped controller, with its defaults but for the spec's gates and settings and then these, and waits until it is ready.
func (s *Scenario) StartKarpenter(ctx context.Context, settings ...Setting) history.Mark {
	ginkgo.GinkgoHelper()
	s.require(KarpenterControl)
	mark := s.now(ctx, "Karpenter's start")
	s.must(s.attempt.StartKarpenter(ctx, environment(s.attempt.Config.Settings, settings)))
	return mark
}

// RestartKarpenter stops and starts the controller. That clears its metrics, its nominations,
// and its memory of events, by which an early event hides later ones of the same reason for minutes.
func (s *Scenario) RestartKarpenter(ctx context.Context, settings ...Setting) history.Mark {
	ginkgo.GinkgoHelper()
	s.require(KarpenterControl)
	s.must(s.attempt.StopKarpenter(ctx))
	return s.StartKarpenter(ctx, settings...)
}

// KarpenterLog returns the lines that contain a text, of those that the controller has logged since the spec began.
// It does not wait: first await something that Karpenter does after it has logged them.
func (s *Scenario) KarpenterLog(ctx context.Context, containing string) []string {
	ginkgo.GinkgoHelper()
	s.require(KarpenterControl)
	if s.attempt.Isolation.Shared() {
		s.must(fmt.Errorf("%w: it reads Karpenter's log, which tells of the cluster's own objects", cluster.ErrNeedsDedicated))
	}
	log, err := s.attempt.Config.Logs.Karpenter(ctx)
	s.must(err)
	return slices.DeleteFunc(strings.Split(string(log), "\n"), func(line string) bool { return line == "" || !strings.Contains(line, containing) })
}
