package e2e

import (
	"context"

	"github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e/history"
)

// Setting is one of Karpenter's settings, by its environment variable, such as FEATURE_GATES.
type Setting struct{ Name, Value string }

// StopKarpenter kills the controller.
func (s *Scenario) StopKarpenter(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	s.require(KarpenterControl)
	s.must(s.attempt.StopKarpenter(ctx))
	return s.now(ctx, "Karpenter's stop")
}

// StartKarpenter starts a stopped controller, with its defaults but for these settings, and waits until it is ready.
func (s *Scenario) StartKarpenter(ctx context.Context, settings ...Setting) history.Mark {
	ginkgo.GinkgoHelper()
	s.require(KarpenterControl)
	mark := s.now(ctx, "Karpenter's start")
	env := map[string]string{}
	for _, setting := range settings {
		env[setting.Name] = setting.Value
	}
	s.must(s.attempt.StartKarpenter(ctx, env))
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
