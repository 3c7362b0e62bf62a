package suites

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var (
	_ = e2e.Register(scaleSpec(100, 4*time.Minute))
	_ = e2e.Register(scaleSpec(1000, 45*time.Minute))
)

const (
	podsPerNode   = 10
	podMillicores = 90
	// nodesPerApp keeps a PDB's and a ReplicaSet's status from being written for every pod of the cluster.
	nodesPerApp = 20
	// Pods come in waves, as the scheduler tries every pending pod again for each new node. A stall is noticed within one wave, too.
	nodesPerWave = 100
	timePerWave  = 20 * time.Minute
)

func scaleSpec(nodes int, takes time.Duration) e2e.Spec {
	return e2e.Spec{
		ID:    fmt.Sprintf("scale/%d-nodes", nodes),
		Title: fmt.Sprintf("%d nodes are launched for %d pods, and all give way to larger ones, within their budget and PDBs, when they drift", nodes, nodes*podsPerNode),
		Scale: true,
		Takes: takes,
		Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld, e2e.Metrics},
		Run: func(ctx context.Context, s *e2e.Scenario) {
			pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.Budget("20%"))
			s.Create(ctx, pool)
			measured(ctx, s, "place all pods", func() {
				for reached := nodesPerWave; reached <= nodes; reached += nodesPerWave {
					By(fmt.Sprintf("growing to %d nodes of ten pods", reached))
					for i := range nodesPerWave / nodesPerApp {
						app := fixtures.Replicated(fmt.Sprintf("app-%d-%d", reached, i), nodesPerApp*podsPerNode, fixtures.On(pool), fixtures.CPU(fmt.Sprintf("%dm", podMillicores)))
						s.Create(ctx, fixtures.PDB(app, fixtures.MaxUnavailable("20%")), app)
					}
					s.Await(ctx, pool, allRunning(reached*podsPerNode, fixtures.TypeWith1CPU).Within(timePerWave))
				}
			})
			requested := float64(nodes*podsPerNode*podMillicores) / 1000
			measurePacking(ctx, s, "at first", requested)
			Expect(len(s.Ever[*karpv1.NodeClaim](ctx))).To(BeNumerically(">=", nodes), "the number of NodeClaims")

			// Karpenter drifts one node in a pass, and all but waits for each replacement. With larger nodes most passes need none.
			measured(ctx, s, "replace all nodes", func() {
				s.Update(ctx, pool, fixtures.InstanceTypes(fixtures.TypeWith16CPUs))
				for reached := nodesPerWave; reached <= nodes; reached += nodesPerWave {
					By(fmt.Sprintf("seeing %d drifted nodes go", reached))
					s.Await(ctx, pool, claimsGone(reached).Within(timePerWave))
				}
				s.Await(ctx, pool, allRunning(nodes*podsPerNode, fixtures.TypeWith16CPUs).Within(timePerWave))
			})
			measurePacking(ctx, s, "after the drift", requested)
			s.Measure("pods disrupted", float64(len(s.Ever[*corev1.Pod](ctx))-nodes*podsPerNode), countNoise)

			By("comparing the watches with the audit log")
			s.Expect(ctx, pool, everyWriteRecorded(nodes*podsPerNode))
		},
	}
}

// allRunning wants so many pods, and all pods and NodeClaims Ready, and all NodeClaims of one type. It decodes no object whole.
func allRunning(pods int, instanceType string) reconcile.Condition {
	return reconcile.InHistory(fmt.Sprintf("to run %d pods, on nodes of the type %s alone", pods, instanceType), func(h *history.History, _ history.Ref) error {
		running := 0
		// The newest are the likeliest not to be ready.
		for _, ref := range slices.Backward(slices.Concat(h.Objects("Pod"), h.Objects("NodeClaim"))) {
			latest := h.Latest(ref)
			if latest.Gone() {
				continue
			}
			switch object := latest.Common(); {
			case object.DeletionTimestamp != nil || !meta.IsStatusConditionTrue(object.Status.Conditions, "Ready"):
				return fmt.Errorf("%s is not Ready, or is being deleted", ref)
			case ref.Kind == "Pod":
				running++
			case object.Labels[corev1.LabelInstanceTypeStable] != instanceType:
				return fmt.Errorf("%s is of another type", ref)
			}
		}
		if running != pods {
			return fmt.Errorf("it ran %d", running)
		}
		return nil
	})
}

func claimsGone(least int) reconcile.Condition {
	return reconcile.InHistory(fmt.Sprintf("to have lost %d of its NodeClaims", least), func(h *history.History, _ history.Ref) error {
		if gone := slices.DeleteFunc(slices.Clone(h.Objects("NodeClaim")), func(ref history.Ref) bool { return !h.Latest(ref).Gone() }); len(gone) < least {
			return fmt.Errorf("%d had gone", len(gone))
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
