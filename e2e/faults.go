package e2e

import (
	"context"
	"sync"

	"github.com/onsi/ginkgo/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
)

// HoldWatch keeps Karpenter from hearing of any change to a kind, such as Pod, so that it acts on what is no longer true.
// The returned function, or the spec's end, lets it catch up. The spec must need [Faults], and cannot restart Karpenter meanwhile.
func (s *Scenario) HoldWatch[T client.Object](ctx context.Context) (release func() history.Mark) {
	ginkgo.GinkgoHelper()
	if !s.attempt.Declares(Faults) {
		s.must(mistake("HoldWatch takes " + string(Faults) + " among its Needs"))
	}
	kind, err := s.attempt.API.GroupVersionKindFor(blank(*new(T)))
	s.must(err)
	mapping, err := s.attempt.API.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	s.must(err)
	holds, began := &s.attempt.Cluster.Proxy().Holds, s.now(ctx, "")
	holds.Hold(mapping.Resource.Resource)
	end := sync.OnceFunc(func() {
		holds.Release(mapping.Resource.Resource)
		s.attempt.Recorder.Add(history.Record{Time: began.Time, Fault: &history.Fault{Until: s.Now(), Stale: true}})
	})
	ginkgo.DeferCleanup(end)
	return func() history.Mark {
		ginkgo.GinkgoHelper()
		defer end()
		return s.now(ctx, "the release of the watch of "+mapping.Resource.Resource)
	}
}

// FailToStartKarpenter starts a stopped controller with settings that it must refuse, and returns what it logged before it exited.
// The spec must need [Faults].
func (s *Scenario) FailToStartKarpenter(ctx context.Context, settings ...Setting) string {
	ginkgo.GinkgoHelper()
	refusing, can := s.attempt.Cluster.(cluster.Refusing)
	if !can || !s.attempt.Declares(Faults) {
		s.must(mistake("FailToStartKarpenter takes " + string(Faults) + " among its Needs"))
	}
	s.attempt.NoteSteps()
	refusal, err := refusing.RefusalOf(ctx, environment(s.attempt.Config.Settings, settings))
	s.must(err)
	if refusal == "" {
		ginkgo.Fail("expected Karpenter to refuse to start, but it started")
	}
	return refusal
}

// LeaderElection has Karpenter compete for its lease in kube-system, which on local it otherwise does without. It is for a spec that needs [Faults].
func LeaderElection() Setting { return Setting{cluster.LeaderElectionSetting, "true"} }
