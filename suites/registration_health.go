package suites

import (
	"context"
	"errors"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

const (
	registrationHealthy = "NodeRegistrationHealthy"
	joinMetConflict     = "a write of its status by Karpenter got a 409 as the node registered"
)

var lostJoin = e2e.KnownIssue{
	Releases: ">=1.4", Race: true, Symptom: joinMetConflict + "$",
	Summary: "A join is forgotten if Karpenter's write to the NodePool meets a conflict, so the condition stays as it was until another node joins",
}

// expectHealthyByJoin wants the first NodeClaim since the mark to register, and so to make the NodePool's registration healthy.
func expectHealthyByJoin(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, since history.Mark) {
	GinkgoHelper()
	claim := s.AwaitNew[*karpv1.NodeClaim](ctx, since)
	// Karpenter labels the Node, then judges the NodePool, and only then reports the NodeClaim as registered.
	registered := s.First(ctx, claim, reconcile.True("Registered"))
	healthy := reconcile.True(registrationHealthy).After(since)
	if s.Check(ctx, pool, healthy) == nil {
		return
	}
	node := nodeNamedBy(ctx, s, claim)
	labelled := s.First(ctx, node, reconcile.HasLabel(karpv1.NodeRegisteredLabelKey, "true"))
	s.Expect(ctx, pool, reconcile.InHistory("to have "+registrationHealthy+"=True once a node has joined", func(h *history.History, pool history.Ref) error {
		from, until := timeOfWrite(h, history.RefOf(node), labelled), timeOfWrite(h, history.RefOf(claim), registered)
		if !from.IsZero() && statusConflictBetween(h, pool, from, until) {
			return errors.New(joinMetConflict)
		}
		return errors.New("it does not, and the audit log shows no conflict that explains it")
	}))
}

// timeOfWrite is when the API server got the request that made the marked version, or zero if the audit log lacks it.
// The mark's own time is that of a watch, which may lag behind the requests that follow.
func timeOfWrite(h *history.History, subject history.Ref, mark history.Mark) time.Time {
	for _, record := range h.Requests(subject) {
		if record.Request.Version == mark.Version {
			return record.Time
		}
	}
	return time.Time{}
}

func statusConflictBetween(h *history.History, subject history.Ref, from, until time.Time) bool {
	for _, record := range h.Requests(subject) {
		r := record.Request
		if r.User == history.KarpenterUser && r.Subresource == "status" && r.Code == http.StatusConflict && record.Time.After(from) && record.Time.Before(until) {
			return true
		}
	}
	return false
}
