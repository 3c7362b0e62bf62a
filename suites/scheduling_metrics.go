package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "metrics/pending-zones-combine",
	Title:    "A pending pod is counted in the zone that its selectors, volumes, spreads and affinities leave it together",
	Takes:    20 * time.Second,
	Releases: ">=1.13",
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const zone = corev1.LabelTopologyZone
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.Require(zone, fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC))
		inFirst, inSecond := fixtures.Pod("in-first", fixtures.On(pool), fixtures.Selecting(zone, fixtures.Zone)), fixtures.Pod("in-second", fixtures.On(pool), fixtures.Selecting(zone, fixtures.ZoneB))
		s.Create(ctx, pool, inFirst, inSecond)
		s.AwaitRunning(ctx, inFirst)
		s.AwaitRunning(ctx, inSecond)
		zoneless, zonelessClaim := fixtures.Volume("zoneless")
		zoneless.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{labelTerm(corev1.LabelOSStable, string(corev1.Linux))}}}
		bindVolume(ctx, s, zoneless, zonelessClaim)
		inEither := mountingVolumeIn(ctx, s, fixtures.Zone, fixtures.ZoneB)
		further, furtherClaim := fixtures.Volume("further", fixtures.ZoneB, fixtures.ZoneC)
		bindVolume(ctx, s, further, furtherClaim)
		notInFirst := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: zone, Operator: corev1.NodeSelectorOpNotIn, Values: []string{fixtures.Zone}}}}
		likeFirst := func(pod *corev1.PodTemplateSpec) { pod.Labels = inFirst.Labels }

		By("adding pods that are too large for the NodePool")
		cases := []struct {
			name, zone string
			options    []fixtures.PodOption
		}{
			{"beside", fixtures.Zone, []fixtures.PodOption{fixtures.Beside(inFirst, zone)}},
			{"spreads-in-one", fixtures.Zone, []fixtures.PodOption{likeFirst, fixtures.Spread(zone, 1, 1), fixtures.Selecting(zone, fixtures.Zone)}},
			{"mounts-and-avoids", fixtures.ZoneB, []fixtures.PodOption{inEither, fixtures.Requiring(notInFirst)}},
			{"apart-from-both", fixtures.ZoneC, []fixtures.PodOption{outsideZonesOf(inFirst, inSecond)}},
			{"mounts-and-follows", fixtures.ZoneB, []fixtures.PodOption{inEither, fixtures.Beside(inSecond, zone)}},
			{"mounts-two", fixtures.ZoneB, []fixtures.PodOption{inEither, fixtures.Mounting(furtherClaim)}},
			{"mounts-anywhere", "flexible", []fixtures.PodOption{fixtures.Mounting(zonelessClaim), fixtures.OnePerNode()}},
		}
		counts := map[string]float64{}
		for _, c := range cases {
			s.Create(ctx, fixtures.Pod(c.name, append(c.options, fixtures.On(pool), fixtures.CPU("2"))...))
			counts[c.zone]++
		}
		pending := e2e.Metric{Name: "karpenter_scheduler_pending_pods_by_effective_zone_count"}.With("controller", "provisioner")
		s.AwaitMetric(ctx, pending, float64(len(cases)))
		for name, pods := range counts {
			s.AwaitMetric(ctx, pending.With("zone", name), pods)
		}
	},
})
