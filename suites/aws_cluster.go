package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/cluster-tag",
	Title:       "Launch templates and instances name their cluster in eks:eks-cluster-name, by which templates are listed, and not in karpenter.k8s.aws/cluster",
	Takes:       15 * time.Second,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "Launch templates are tagged with, and listed by, karpenter.k8s.aws/cluster."}},
	Needs:       []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const clusterTag, retiredTag = "eks:eks-cluster-name", "karpenter.k8s.aws/cluster"
		tagged := And(HaveKeyWithValue(clusterTag, aws.ClusterName), HaveKeyWithValue("kubernetes.io/cluster/"+aws.ClusterName, "owned"), Not(HaveKey(retiredTag)))
		listedBy, templateTagged := clusterTag, tagged
		if s.On("1.0") {
			listedBy, templateTagged = retiredTag, HaveKeyWithValue(retiredTag, aws.ClusterName)
		}

		By("seeing Karpenter list its launch templates as it starts")
		start := s.RestartKarpenter(ctx)
		listing := s.AWS().AwaitCall(ctx, "DescribeLaunchTemplates", start, "has filters", func(call aws.Call) bool { return len(call.Filters) > 0 })
		Expect(listing.Filters).To(ConsistOf("tag:"+listedBy+"="+aws.ClusterName), "the filters")

		By("launching a node")
		_, running := runOneAppOn(ctx, s, fixtures.NodePool("pool"))
		instance := s.AWS().InstanceOf(ctx, running.Claim)
		Expect(instance.Template.Tags).To(templateTagged, "the launch template's tags")
		Expect(instance.Tags).To(tagged, "the instance's tags")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "aws/unsupported-kubernetes",
	Title: "The provider logs one error as it starts if Kubernetes is newer than it supports, and provisions nodes either way",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "<=1.1", Behaviour: "It supports Kubernetes up to 1.31"},
		{Releases: "1.2 - 1.4", Behaviour: "It supports Kubernetes up to 1.32"},
		{Releases: "1.5 - 1.7", Behaviour: "It supports Kubernetes up to 1.33"},
		{Releases: "1.8", Behaviour: "It supports Kubernetes up to 1.34"},
		{Releases: "1.9 - 1.12", Behaviour: "It supports Kubernetes up to 1.35"},
		{Releases: "1.13 - 1.14", Behaviour: "It supports Kubernetes up to 1.36"},
		{Releases: ">=1.15", Behaviour: "It supports Kubernetes up to 1.37"},
	},
	Caveat: "A run shows only the side that its pair of versions is on. One node that joins does not make an unsupported pair safe. " +
		"The limits of 1.1 to 1.5 are from Karpenter's compatibility table.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		complaint := "not compatible with kubernetes version"
		if s.On("1.0") {
			complaint = "not compatible with K8s version"
		}
		var supported e2e.Releases
		switch {
		case s.On(">=1.15"):
			supported = "<=1.37"
		case s.On(">=1.13"):
			supported = "<=1.36"
		case s.On(">=1.9"):
			supported = "<=1.35"
		case s.On(">=1.8"):
			supported = "<=1.34"
		case s.On(">=1.5"):
			supported = "<=1.33"
		case s.On(">=1.2"):
			supported = "<=1.32"
		default:
			supported = "<=1.31"
		}

		By("seeing Karpenter check the version as it starts")
		s.StopKarpenter(ctx)
		earlier := len(s.KarpenterLog(ctx, complaint))
		s.StartKarpenter(ctx)
		// The check complains only once, so on any version it ends by scheduling the next. In 1.0 it is part of a launch.
		if s.On(">=1.1") {
			s.AwaitMetricAtLeast(ctx, reconcilesOf("providers.version").With("result", "requeue_after"), 1)
		}

		By("launching a node")
		runOneAppOn(ctx, s, fixtures.NodePool("pool"))

		complaints := s.KarpenterLog(ctx, complaint)[earlier:]
		if s.OnKubernetes(supported) {
			Expect(complaints).To(BeEmpty(), "what Karpenter logged of a version that it supports")
		} else {
			Expect(complaints).To(ConsistOf(ContainSubstring(`"level":"ERROR"`)), "what Karpenter logged of a version that it does not support")
		}
	},
})

// awsGateOn turns on one of the provider's own feature gates, and leaves the others at their defaults.
func awsGateOn(gate string) e2e.Setting {
	return e2e.Setting{Name: "AWS_FEATURE_GATES", Value: gate + "=true"}
}
