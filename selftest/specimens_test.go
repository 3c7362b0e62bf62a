package selftest

import (
	"context"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// waitingStep is what the specimen that waits shows as its progress, once it does.
const waitingStep = "waiting for what never comes"

// registerSpecimens adds specs that are made to end in each possible way. One worker runs them in this order.
func registerSpecimens() {
	specimens := []struct {
		id  string
		run func(context.Context, *e2e.Scenario)
	}{
		{"specimen/passes-first", passes},
		{"specimen/waits", func(ctx context.Context, s *e2e.Scenario) {
			pool := fixtures.NodePool("pool")
			s.Create(ctx, pool)
			By(waitingStep)
			s.Await(ctx, pool, reconcile.Deleted())
		}},
		{"specimen/breach", func(ctx context.Context, s *e2e.Scenario) {
			pool, app := fixtures.NodePool("pool"), fixtures.Deployment("app")
			s.Create(ctx, pool, app)
			running := s.AwaitRunning(ctx, app)
			By("deleting the Node, and claiming that its claim stays")
			s.Delete(ctx, running.Node)
			s.Await(ctx, running.Claim, reconcile.Deleted())
			s.ExpectUntouched(ctx, running)
		}},
		{"specimen/timeout", func(ctx context.Context, s *e2e.Scenario) {
			pool := fixtures.NodePool("pool", fixtures.NodeClass("missing"))
			s.Create(ctx, pool)
			s.Await(ctx, pool, reconcile.False("Ready"))
			s.Await(ctx, pool, reconcile.True("Ready").Within(time.Second))
		}},
		{"specimen/gomega", func(ctx context.Context, s *e2e.Scenario) {
			s.Create(ctx, fixtures.NodePool("pool"))
			Expect(s.Ever[*karpv1.NodePool](ctx)).To(BeEmpty())
		}},
		{"specimen/refused", func(ctx context.Context, s *e2e.Scenario) {
			s.Create(ctx, fixtures.NodePool("pool", fixtures.Budget("many")))
		}},
		{"specimen/skips", func(context.Context, *e2e.Scenario) { Skip("it needs <something> & more") }},
		{"specimen/misuses", func(ctx context.Context, s *e2e.Scenario) {
			s.Never(ctx, fixtures.NodePool("never-created"), reconcile.Deleting())
		}},
		{"specimen/unrecorded", func(ctx context.Context, s *e2e.Scenario) {
			Expect(s.Ever[*appsv1.ReplicaSet](ctx)).To(BeEmpty())
		}},
		{"specimen/missteers", missteers},
		{"specimen/runs-late", func(_ context.Context, s *e2e.Scenario) { s.RequireSetUpBy(time.Now().Add(-time.Minute)) }},
		{"specimen/panics", func(context.Context, *e2e.Scenario) { panic("a bug in the spec") }},
		{"specimen/exits", func(context.Context, *e2e.Scenario) { os.Exit(0) }},
		{"specimen/passes-last", passes},
	}
	for i, specimen := range specimens {
		e2e.Register(e2e.Spec{ID: specimen.id, Title: specimen.id, Takes: time.Duration(len(specimens) - i), Run: specimen.run})
	}
}

func passes(ctx context.Context, s *e2e.Scenario) {
	pool := fixtures.NodePool("pool")
	s.Create(ctx, pool)
	DeferCleanup(func() { s.Delete(ctx, pool) })
	s.Await(ctx, pool, reconcile.True("Ready"))
}

func missteers(ctx context.Context, s *e2e.Scenario) {
	s.Steer(ctx, cloud.Reserve(cloud.Reservation{ID: "r", InstanceType: "mistyped", Zone: fixtures.Zone}))
	pod := fixtures.Pod("pod")
	s.Create(ctx, fixtures.NodePool("pool"), pod)
	s.AwaitDisruptionPasses(ctx)
	s.Expect(ctx, pod, reconcile.Scheduled())
}
