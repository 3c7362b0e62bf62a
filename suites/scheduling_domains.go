package suites

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/spread-domains",
	Title:    "A spread takes its domains from the NodePools and from the nodes that its policies include, whatever its pods prefer, and leaves out nodes without its label",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.NoOtherPools},
	Releases: ">=1.5",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Cases spread over different labels, as every NodePool adds to a label's domains.
		const rack, row, room, zone = "example.com/rack", "example.com/row", "example.com/room", corev1.LabelTopologyZone
		type pods = map[string]int64
		anyPool := func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = nil }
		ignoringAffinity := func(pod *corev1.PodTemplateSpec) {
			pod.Spec.TopologySpreadConstraints[0].NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
		}
		twoDomains := func(pod *corev1.PodTemplateSpec) { pod.Spec.TopologySpreadConstraints[0].MinDomains = new(int32(2)) }
		onlyFirstZone := fixtures.Requirements(karpv1.NodeSelectorRequirementWithMinValues{
			Key: zone, Operator: corev1.NodeSelectorOpNotIn, Values: []string{fixtures.ZoneB, fixtures.ZoneC, fixtures.ZoneD},
		})
		cases := []struct {
			name, label string
			offers      fixtures.PoolOption
			replicas    int32
			options     []fixtures.PodOption
			planned     pods
			// mended is what the NodePool must offer for the pod that is left over.
			mended []string
		}{
			{"even", rack, fixtures.Require(rack, "1", "2"), 4, nil, pods{"1": 2, "2": 2}, nil},
			{"preferring", rack, fixtures.Require(rack, "1", "2"), 2, []fixtures.PodOption{fixtures.Preferring(labelTerm(rack, "1"))}, pods{"1": 1, "2": 1}, nil},
			{"unlabelled-node", row, fixtures.Require(row, "1"), 3, []fixtures.PodOption{anyPool}, pods{"1": 3}, nil},
			{"unselected-node", tier, fixtures.Require(tier, "2"), 2, nil, pods{"2": 2}, nil},
			{"ignored-selector", tier, fixtures.Require(tier, "2"), 2, []fixtures.PodOption{ignoringAffinity}, pods{"2": 1}, []string{"1", "2"}},
			{"tainted-pool", room, fixtures.Require(room, "1"), 2, []fixtures.PodOption{anyPool, fixtures.CPU("600m")}, pods{"1": 1}, []string{"1", "2"}},
			{"zone-without-types", zone, fixtures.Require(zone, fixtures.Zone, "nowhere"), 2,
				[]fixtures.PodOption{fixtures.Requiring(labelTerm(zone, fixtures.Zone, "nowhere")), fixtures.CPU("600m")}, pods{fixtures.Zone: 1}, []string{fixtures.Zone}},
			{"excluded-zones", zone, onlyFirstZone, 2, []fixtures.PodOption{twoDomains}, pods{fixtures.Zone: 1}, []string{fixtures.Zone, fixtures.ZoneB}},
		}

		By("adding a node that has only the first tier, with a pod of one case on it, and a tainted NodePool with the second room")
		runOtherNode(ctx, s)
		stray := fixtures.Pod("stray", fixtures.Selecting(tier, "1"))
		stray.Labels["group"] = "unlabelled-node"
		s.Create(ctx, stray)
		s.Await(ctx, stray, reconcile.InPhase(corev1.PodRunning))
		createPoolsUntilReady(ctx, s, fixtures.NodePool("tainted", fixtures.Require(room, "2"), fixtures.TemplateTaint(dedicated)))

		By("creating each case's NodePool once its pods are pending")
		var pools []*karpv1.NodePool
		var apps []*appsv1.Deployment
		pending := 0
		for _, c := range cases {
			pool := fixtures.NodePool(c.name, fixtures.InstanceTypes(fixtures.TypeWith1CPU), c.offers)
			app := fixtures.Replicated(c.name, c.replicas, append([]fixtures.PodOption{fixtures.On(pool), spreadAsGroup(c.name, c.label)}, c.options...)...)
			s.Create(ctx, app)
			pools, apps, pending = append(pools, pool), append(apps, app), pending+int(c.replicas)
		}
		awaitUnschedulablePods(ctx, s, pending)
		createPoolsUntilReady(ctx, s, pools...)
		awaitLaterPodServed(ctx, s)
		for i, c := range cases {
			Expect(podsPlannedByDomain(ctx, s, pools[i], c.label)).To(Equal(c.planned), "the pods of %s that were planned for each domain", c.name)
		}

		By("changing the NodePools so that no domain holds a pod back")
		for i, c := range cases {
			if c.mended != nil {
				s.Update(ctx, pools[i], fixtures.Require(c.label, c.mended...))
			}
		}
		for _, app := range apps {
			s.AwaitAllRunning(ctx, app)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "known/spreads-share-a-count",
	Area:  "scheduling",
	Title: "Two workloads whose spreads select the same pods, but on different NodePools, are each spread over the zones",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools, e2e.KarpenterControl},
	KnownIssues: []e2e.KnownIssue{{
		Releases: ">=1.0", Race: true, Summary: "One workload's pods are counted with the other's node selector, and so not at all",
		Symptom: `^expected the pods of (first|second) that were planned for each zone`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const zone, replicas = corev1.LabelTopologyZone, 8
		even := map[string]int64{fixtures.Zone: 2, fixtures.ZoneB: 2, fixtures.ZoneC: 2, fixtures.ZoneD: 2}
		var pools []*karpv1.NodePool
		var apps []client.Object
		for _, name := range []string{"first", "second"} {
			pool := fixtures.NodePool(name)
			pools, apps = append(pools, pool), append(apps, fixtures.Replicated(name, replicas, fixtures.On(pool), spreadAsGroup("web", zone)))
		}
		createPoolsUntilReady(ctx, s, pools...)

		By("having Karpenter find both workloads in one batch")
		s.StopKarpenter(ctx)
		createPending(ctx, s, 2*replicas, apps...)
		s.StartKarpenter(ctx)
		for _, pool := range pools {
			s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pool), reconcile.True("Ready"))
			Expect(podsPlannedByDomain(ctx, s, pool, zone)).To(Equal(even), "the pods of %s that were planned for each zone", pool.Name)
		}
	},
})

// spreadAsGroup spreads the pods together with all others of a group.
func spreadAsGroup(group, label string) fixtures.PodOption {
	return func(pod *corev1.PodTemplateSpec) {
		fixtures.Spread(label, 1, 1)(pod)
		pod.Labels["group"] = group
		pod.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels = map[string]string{"group": group}
	}
}

// podsPlannedByDomain adds up the pods of a NodePool's NodeClaims, by the values that each allows for a label.
func podsPlannedByDomain(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, label string) map[string]int64 {
	GinkgoHelper()
	planned := map[string]int64{}
	for _, claim := range s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool)) {
		planned[strings.Join(requirementOn(claim.Spec.Requirements, label).Values, " or ")] += claim.Spec.Resources.Requests.Pods().Value()
	}
	return planned
}
