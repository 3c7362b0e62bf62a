package e2e

import (
	"context"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
)

// KarpenterLog returns the lines that contain a text, of those that the controller has logged since the spec began.
// It does not wait: first await something that Karpenter does after it has logged them.
func (s *Scenario) KarpenterLog(ctx context.Context, containing string) []string {
	ginkgo.GinkgoHelper()
	s.require(KarpenterControl)
	log, err := s.attempt.Config.Logs.Karpenter(ctx)
	s.must(err)
	return slices.DeleteFunc(strings.Split(string(log), "\n"), func(line string) bool { return line == "" || !strings.Contains(line, containing) })
}

// OnKubernetes reports whether the cluster's Kubernetes is one of these releases, written as those of Karpenter are.
func (s *Scenario) OnKubernetes(releases Releases) bool {
	ginkgo.GinkgoHelper()
	if err := releases.Validate(); err != nil {
		s.must(mistake(err.Error()))
	}
	return releases.Has(s.attempt.Running().Kubernetes)
}
