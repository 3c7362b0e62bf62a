package suites

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// The steps with which specs set up their nodes.

// createAndAwait creates a workload of one pod, and waits until that runs.
func createAndAwait(ctx context.Context, s *e2e.Scenario, workload client.Object) e2e.Placement {
	GinkgoHelper()
	s.Create(ctx, workload)
	return s.AwaitRunning(ctx, workload)
}

// runApp creates a NodePool, and on it the Deployment "app" of one pod. It returns that and its placement.
func runApp(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, options ...fixtures.PodOption) (*appsv1.Deployment, e2e.Placement) {
	GinkgoHelper()
	app := fixtures.Deployment("app", append([]fixtures.PodOption{fixtures.On(pool)}, options...)...)
	s.Create(ctx, pool, app)
	return app, s.AwaitRunning(ctx, app)
}

// runAppOnNodes is [runApp] with one pod on each of so many nodes.
func runAppOnNodes(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, nodes int32) (*appsv1.Deployment, []e2e.Placement) {
	GinkgoHelper()
	app := fixtures.Replicated("app", nodes, fixtures.On(pool), fixtures.OnePerNode())
	s.Create(ctx, pool, app)
	return app, s.AwaitAllRunning(ctx, app)
}

// runAppUnderPDB is [runApp] with a PDB, which is created before the pod. It does not wait for the PDB's status.
func runAppUnderPDB(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, options ...fixtures.PDBOption) (*appsv1.Deployment, *policyv1.PodDisruptionBudget, e2e.Placement) {
	GinkgoHelper()
	app := fixtures.Deployment("app", fixtures.On(pool))
	pdb := fixtures.PDB(app, options...)
	s.Create(ctx, pool, pdb, app)
	return app, pdb, s.AwaitRunning(ctx, app)
}

// runOneAppOn is [runApp] with the Deployment named after the NodePool, so that a spec can have several.
func runOneAppOn(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, options ...fixtures.PodOption) (*appsv1.Deployment, e2e.Placement) {
	GinkgoHelper()
	apps, placements := runOneAppOnEach(ctx, s, []*karpv1.NodePool{pool}, options...)
	return apps[0], placements[0]
}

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

// runAppsApart creates a NodePool, and is [runOnNodesOfTheirOwn] with one Deployment of each name on it.
func runAppsApart(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, names ...string) ([]*appsv1.Deployment, []e2e.Placement) {
	GinkgoHelper()
	s.Create(ctx, pool)
	var apps []*appsv1.Deployment
	for _, name := range names {
		apps = append(apps, fixtures.Deployment(name, fixtures.On(pool)))
	}
	return apps, runOnNodesOfTheirOwn(ctx, s, apps)[0]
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
func onlyLargeNodes(s *e2e.Scenario) fixtures.PoolOption {
	return fixtures.InstanceTypes(s.Large().Name)
}

func smallNodesToo(s *e2e.Scenario) fixtures.PoolOption {
	return fixtures.InstanceTypes(s.Small().Name, s.Large().Name)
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

// driftAndAwait edits a NodePool's template, waits until the NodeClaim is Drifted for it, and returns the mark of the edit.
func driftAndAwait(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, claim *karpv1.NodeClaim) history.Mark {
	GinkgoHelper()
	edit := s.Update(ctx, pool, fixtures.Drift())
	s.Await(ctx, claim, reconcile.True("Drifted").After(edit))
	return edit
}

const lingerFinalizer = "plumbline.test/linger"

// linger keeps an object in the API once it is deleted, until [stopLingering].
func linger[T client.Object](object T) {
	object.SetFinalizers(append(object.GetFinalizers(), lingerFinalizer))
}

func stopLingering[T client.Object](object T) {
	object.SetFinalizers(slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return name == lingerFinalizer }))
}

// forgetEarlyEvents restarts Karpenter. A DisruptionBlocked from a node's first seconds would otherwise hide the one about the spec's blocker for 2 minutes.
func forgetEarlyEvents(ctx context.Context, s *e2e.Scenario) {
	GinkgoHelper()
	s.RestartKarpenter(ctx)
}
