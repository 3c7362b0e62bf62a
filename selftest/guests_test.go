package selftest

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// lingeringStep is what a guest that keeps its nodes shows as its progress, once it has them.
const lingeringStep = "keeping its nodes"

// registerGuests adds specs that test what a spec may do on someone else's cluster. Their names meet those of the bystanders.
func registerGuests() {
	for id, run := range map[string]func(context.Context, *e2e.Scenario){
		"guest/drains":  drainsItsOwnNode,
		"guest/lingers": lingers,
		"guest/sprawls": func(ctx context.Context, s *e2e.Scenario) {
			app := fixtures.Replicated("app", 6, fixtures.OnePerNode())
			s.Create(ctx, fixtures.NodePool("pool"), app)
			s.AwaitAllRunning(ctx, app)
		},
		"guest/doubles": func(ctx context.Context, s *e2e.Scenario) {
			pool, app := fixtures.NodePool("pool"), fixtures.Deployment("app")
			s.Create(ctx, pool, app)
			// Its replacement is launched while it drains.
			s.Delete(ctx, s.AwaitRunning(ctx, app).Node)
			s.Await(ctx, pool, reconcile.Deleted())
		},
		"guest/edits-a-bystander":   func(ctx context.Context, s *e2e.Scenario) { s.Update(ctx, fixtures.NodePool("pool"), fixtures.Drift()) },
		"guest/deletes-a-bystander": func(ctx context.Context, s *e2e.Scenario) { s.Delete(ctx, fixtures.NodePool("pool")) },
		"guest/leaves-its-namespace": func(ctx context.Context, s *e2e.Scenario) {
			pod := fixtures.Pod("intruder")
			pod.Namespace = metav1.NamespaceDefault
			s.Create(ctx, pod)
		},
		"guest/sets-a-default": func(ctx context.Context, s *e2e.Scenario) {
			s.Create(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "everyone"}, GlobalDefault: true})
		},
		"guest/steers": func(ctx context.Context, s *e2e.Scenario) { s.Steer(ctx, cloud.ReleaseImage("v2")) },
		"guest/stages": func(ctx context.Context, s *e2e.Scenario) {
			s.Create(ctx, fixtures.Job("job", fixtures.StartUnready()))
		},
		"guest/quits-holding": func(ctx context.Context, s *e2e.Scenario) {
			s.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "held-", Finalizers: []string{"plumbline.test/hold"}}})
			Skip("with its finalizer in place")
		},
		"guest/restarts": func(ctx context.Context, s *e2e.Scenario) { s.RestartKarpenter(ctx) },
		"guest/stops-with-a-gate": func(ctx context.Context, s *e2e.Scenario) {
			s.RestartKarpenter(ctx, e2e.GateOn(e2e.StaticCapacity))
			pool := fixtures.NodePool("pool", fixtures.Static(1), fixtures.InstanceTypes(fixtures.TypeWith1CPU))
			s.Create(ctx, pool)
			s.AwaitCount[*karpv1.NodeClaim](ctx, 1, reconcile.True("Ready"))
			s.StopKarpenter(ctx)
			By(lingeringStep)
			s.Await(ctx, pool, reconcile.Deleted())
		},
		"guest/denies-a-request": func(ctx context.Context, s *e2e.Scenario) {
			pool := fixtures.NodePool("pool")
			s.Create(ctx, pool)
			s.Never(ctx, pool, reconcile.DeleteRequested())
		},
	} {
		e2e.Register(e2e.Spec{ID: id, Title: id, Run: run})
	}
}

func drainsItsOwnNode(ctx context.Context, s *e2e.Scenario) {
	// The pod names no pool, and would fit on the bystanders' node.
	pool, app := fixtures.NodePool("pool"), fixtures.Deployment("app")
	s.Create(ctx, pool, app)
	running := s.AwaitRunning(ctx, app)
	s.Expect(ctx, running.Node, reconcile.HasLabel(karpv1.NodePoolLabelKey, pool.Name),
		reconcile.HasLabel("team", "provider"), reconcile.HasLabel(corev1.LabelArchStable, karpv1.ArchitectureArm64))
	Expect(s.Ever[*karpv1.NodePool](ctx)).To(HaveLen(1))
	Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1))
	Expect(s.Ever[*corev1.Node](ctx)).To(HaveLen(1))
	Expect(s.Ever[*corev1.Pod](ctx)).To(HaveLen(1))
	s.AwaitDisruptionPasses(ctx)
	s.Delete(ctx, running.Node)
	s.Await(ctx, running.Pod, reconcile.Evicted())
}

func lingers(ctx context.Context, s *e2e.Scenario) {
	pool, app := fixtures.NodePool("pool"), fixtures.Replicated("app", 2, fixtures.OnePerNode())
	// The PDB would hold the nodes for ever, if it stayed while they were drained.
	s.Create(ctx, pool, fixtures.PDB(app, fixtures.MaxUnavailable("0")), app)
	s.AwaitAllRunning(ctx, app)
	By(lingeringStep)
	s.Await(ctx, pool, reconcile.Deleted())
}
