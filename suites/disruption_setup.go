package suites

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// The steps with which the specs of budgets, drift and consolidation set up their nodes.

// runOneAppOnEach creates the NodePools, and in each a Deployment of one pod. It returns those and their placements, in the NodePools' order.
func runOneAppOnEach(ctx context.Context, s *e2e.Scenario, pools []*karpv1.NodePool, options ...fixtures.PodOption) ([]*appsv1.Deployment, []e2e.Placement) {
	GinkgoHelper()
	var apps []*appsv1.Deployment
	for _, pool := range pools {
		app := fixtures.Deployment(pool.Name, append([]fixtures.PodOption{fixtures.On(pool)}, options...)...)
		s.Create(ctx, pool, app)
		apps = append(apps, app)
	}
	return apps, awaitEachRunning(ctx, s, apps...)
}

func awaitEachRunning(ctx context.Context, s *e2e.Scenario, apps ...*appsv1.Deployment) (placements []e2e.Placement) {
	GinkgoHelper()
	for _, app := range apps {
		placements = append(placements, s.AwaitRunning(ctx, app))
	}
	return placements
}

// runOnNodesOfTheirOwn creates equally long groups of one-pod Deployments, and gives each member of a group a node to itself.
// They only avoid spacer pods, which are gone afterwards, so consolidation may put them together.
func runOnNodesOfTheirOwn(ctx context.Context, s *e2e.Scenario, groups ...[]*appsv1.Deployment) [][]e2e.Placement {
	GinkgoHelper()
	placements := make([][]e2e.Placement, len(groups))
	var spacers []*corev1.Pod
	for round := range groups[0] {
		for _, apps := range groups {
			for _, spacer := range spacers {
				fixtures.ApartFrom(spacer)(&apps[round].Spec.Template)
			}
			s.Create(ctx, apps[round])
		}
		for i, apps := range groups {
			placed := s.AwaitRunning(ctx, apps[round])
			placements[i] = append(placements[i], placed)
			if round < len(apps)-1 {
				beside := fixtures.Selecting(corev1.LabelHostname, placed.Node.Labels[corev1.LabelHostname])
				spacer := fixtures.Pod(apps[round].Name+"-spacer", beside, fixtures.GracePeriod(0))
				s.Create(ctx, spacer)
				s.Await(ctx, spacer, reconcile.Scheduled())
				spacers = append(spacers, spacer)
			}
		}
	}
	for _, spacer := range spacers {
		s.Delete(ctx, spacer)
		s.Await(ctx, spacer, reconcile.Deleted())
	}
	return placements
}

// onlyLargeNodes makes a NodePool's nodes far too large for a small pod, which shows once [smallNodesToo] offers a choice.
func onlyLargeNodes() fixtures.PoolOption { return fixtures.InstanceTypes(fixtures.TypeWith8CPUs) }

func smallNodesToo() fixtures.PoolOption {
	return fixtures.InstanceTypes(fixtures.TypeWith1CPU, fixtures.TypeWith8CPUs)
}

// editAndRestart edits NodePools while Karpenter is stopped, and returns the mark of its start. Its first pass then comes at once,
// sees every edit, and finds no node protected by a nomination. It does not suit consolidation: see [prepareConsolidation].
func editAndRestart(ctx context.Context, s *e2e.Scenario, edit fixtures.PoolOption, pools ...*karpv1.NodePool) history.Mark {
	GinkgoHelper()
	s.StopKarpenter(ctx)
	for _, pool := range pools {
		s.Update(ctx, pool, edit)
	}
	return s.StartKarpenter(ctx)
}
