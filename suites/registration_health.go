package suites

import (
	"context"
	"errors"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

const (
	registrationHealthy = "NodeRegistrationHealthy"
	lostJoinCaveat      = "Karpenter forgets a join if its write to the pool meets a conflict. Where the audit log shows that, the next join must count."
)

// awaitHealthyByJoin wants the first claim since the mark to register, and so to make the pool's registration healthy.
// Karpenter does not repeat a refused write of that, so only then the app, which needs a node for each pod, is given another.
func awaitHealthyByJoin(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, app *appsv1.Deployment, since history.Mark) {
	GinkgoHelper()
	for {
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, since)
		// Karpenter judges the pool before it reports the claim as registered.
		s.Await(ctx, claim, reconcile.True("Registered"))
		healthy := reconcile.True(registrationHealthy).After(since)
		if s.Check(ctx, pool, healthy) == nil {
			s.Await(ctx, pool, healthy)
			return
		}
		s.Await(ctx, pool, healthWriteRefused(s.First(ctx, claim, reconcile.HasCondition("Launched"))))
		since = s.Update(ctx, app, fixtures.Replicas(*app.Spec.Replicas+1))
	}
}

func healthWriteRefused(since history.Mark) reconcile.Condition {
	wants := "to have " + registrationHealthy + "=True once a node has joined, unless Karpenter's write met a conflict"
	return reconcile.InHistory(wants, func(h *history.History, pool history.Ref) error {
		for _, record := range h.Requests(pool) {
			if r := record.Request; r.User == history.KarpenterUser && r.Subresource == "status" && r.Code == http.StatusConflict && record.After(since) {
				return nil
			}
		}
		return errors.New("it does not, and no write was refused")
	})
}
