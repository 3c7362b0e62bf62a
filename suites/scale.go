package suites

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var (
	_ = e2e.Register(scaleSpec(100, 6*time.Minute))
	_ = e2e.Register(scaleSpec(1000, 90*time.Minute))
)

const (
	podsPerNode = 10
	// nodesPerApp keeps a PDB's and a ReplicaSet's status from being written for every pod of the cluster.
	nodesPerApp = 5
)

func scaleSpec(nodes int, takes time.Duration) e2e.Spec {
	return e2e.Spec{
		ID:    fmt.Sprintf("scale/%d-nodes", nodes),
		Title: fmt.Sprintf("%d nodes are launched for %d pods, and are all replaced within their budget and PDBs when they drift", nodes, nodes*podsPerNode),
		Scale: true,
		Takes: takes,
		Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
		Run: func(ctx context.Context, s *e2e.Scenario) {
			pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.Budget("10%"), fixtures.TemplateLabel("revision", "1"))
			By("creating the pods, of which ten fill a node")
			s.Create(ctx, pool)
			for i := range nodes / nodesPerApp {
				app := fixtures.Replicated(fmt.Sprint("app-", i), nodesPerApp*podsPerNode, fixtures.On(pool), fixtures.CPU("90m"))
				s.Create(ctx, fixtures.PDB(app, fixtures.MaxUnavailable("20%")), app)
			}
			s.Await(ctx, pool, runsWholly(nodes, "1").Within(takes))

			By("drifting every node")
			s.Update(ctx, pool, fixtures.TemplateLabel("revision", "2"))
			s.Await(ctx, pool, runsWholly(nodes, "2").Within(2*takes))

			By("holding the watches against the audit log")
			s.Expect(ctx, pool, everyWriteRecorded(nodes*podsPerNode))
		},
	}
}

// runsWholly wants all pods Ready on at least so many claims, which are all Ready and of one revision. It decodes no object whole.
func runsWholly(nodes int, revision string) reconcile.Condition {
	return reconcile.InHistory(fmt.Sprintf("to run all its pods on %d nodes of revision %s", nodes, revision), func(h *history.History, _ history.Ref) error {
		for _, wanted := range []struct {
			kind  string
			least int
		}{{"NodeClaim", nodes}, {"Pod", nodes * podsPerNode}} {
			count := 0
			for _, ref := range h.Objects(wanted.kind) {
				latest := h.Latest(ref)
				if latest.Gone() {
					continue
				}
				switch object := latest.Common(); {
				case ref.Kind == "NodeClaim" && object.Labels["revision"] != revision:
					return fmt.Errorf("%s is of another revision", ref)
				case object.DeletionTimestamp != nil || !meta.IsStatusConditionTrue(object.Status.Conditions, "Ready"):
					return fmt.Errorf("%s is not Ready, or is being deleted", ref)
				}
				count++
			}
			if count < wanted.least {
				return fmt.Errorf("there are %d of the kind %s", count, wanted.kind)
			}
		}
		return nil
	})
}

// everyWriteRecorded compares two sources that know nothing of each other.
func everyWriteRecorded(evictions int) reconcile.Condition {
	return reconcile.InHistory("to have each write of the audit log among the recorded versions", func(h *history.History, _ history.Ref) error {
		evicted := 0
		for _, ref := range slices.Concat(h.Objects("NodeClaim"), h.Objects("Node"), h.Objects("Pod")) {
			for _, record := range h.Requests(ref) {
				request := record.Request
				if request.Subresource == "eviction" && request.Code == http.StatusCreated {
					evicted++
				}
				// A deletion may be answered with a version that was never stored, and the newest write may be ahead of its watch.
				if request.Version == 0 || request.Verb == "delete" || request.Version > h.Latest(ref).Version && !h.Latest(ref).Gone() {
					continue
				}
				if !slices.ContainsFunc(h.Versions(ref), func(r history.Record) bool { return r.Change.Version == request.Version }) {
					return fmt.Errorf("version %d of %s is missing", request.Version, ref)
				}
			}
		}
		if evicted < evictions {
			return fmt.Errorf("it has only %d evictions", evicted)
		}
		return nil
	})
}
