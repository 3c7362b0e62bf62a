package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/deprecated-ami",
	Title:    "Deprecating the newest AMI that an EC2NodeClass selects rolls its nodes back to an older one, and the newest is used again once all are deprecated",
	Takes:    70 * time.Second,
	Releases: ">=1.1",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:   restartEmptiesCachesCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		tags, now := aws.Tags{"team": "platform"}, s.Now()
		older := aws.Image{ID: "ami-00000000000000001", Name: "golden-1", Architecture: "x86_64", Created: now.Add(-time.Hour), Tags: tags}
		// A deprecation that is still to come does not count.
		newer := aws.Image{ID: "ami-00000000000000002", Name: "golden-2", Architecture: "x86_64", Created: now, Deprecated: now.Add(24 * time.Hour), Tags: tags}
		s.AWS().Steer(ctx, aws.PublishImage(older), aws.PublishImage(newer))
		class := fixtures.EC2NodeClass("golden", fixtures.AMIsTagged(tags))
		s.Create(ctx, class)
		app, running := runApp(ctx, s, fixtures.NodePool("pool", fixtures.NodeClass(class.Name)))
		Expect(running.Claim.Status.ImageID).To(Equal(newer.ID), "the first NodeClaim's image")
		deprecate := func(image, successor aws.Image) {
			image.Deprecated = s.Now()
			deprecation := steerAndLetPoll(ctx, s, aws.PublishImage(image))
			s.Await(ctx, class, resolvedAMIs(successor.ID).After(deprecation).Within(awsNoticed))
			awaitReplacedFor(ctx, s, "AMIDrift", running, deprecation)
			running = s.AwaitRunning(ctx, app)
			Expect(s.AWS().InstanceOf(ctx, running.Claim).Image.ID).To(Equal(successor.ID), "the image of the replacement's instance")
		}

		By("deprecating the newer image")
		deprecate(newer, older)
		Expect(s.Latest(ctx, class).Status.AMIs).To(HaveEach(HaveField("Deprecated", false)), "the EC2NodeClass's AMIs")

		By("deprecating the older one too")
		deprecate(older, newer)
		Expect(s.Latest(ctx, class).Status.AMIs).To(HaveEach(HaveField("Deprecated", true)), "the EC2NodeClass's AMIs")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/deprecated-ami-alias",
	Title:       "When Amazon deprecates the release that al2023@latest stands for and recommends another, the nodes drift in about 30 minutes and not 24 hours",
	Takes:       time.Minute,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "The check asks EC2 only for images that are not deprecated, so the nodes stay until Karpenter restarts or a day has passed."}},
	Needs:       []e2e.Capability{e2e.SimulatedAWS, e2e.VirtualClock, e2e.Metrics, e2e.KarpenterControl},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// That is how often Karpenter checks what it remembers from SSM for deprecated images.
		const checked = 30 * time.Minute
		const previous = "v20251201"
		app, old := runApp(ctx, s, fixtures.NodePool("pool"))
		Expect(s.AWS().InstanceOf(ctx, old.Claim).Image.Name).To(HaveSuffix(aws.FirstAL2023), "the first instance's image")

		By("withdrawing the release")
		withdrawal := s.AWS().Steer(ctx, aws.DeprecateAL2023(aws.FirstAL2023), aws.ReleaseAL2023(previous))
		if s.On("1.0") {
			awaitPollBy(ctx, s, "providers.ssm.invalidation", checked)
			s.Advance(ctx, awsNoticed)
			s.Never(ctx, old.Claim, reconcile.True("Drifted"))
			s.RestartKarpenter(ctx)
		}
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(withdrawal).Within(checked+awsNoticed))
		awaitReplacedFor(ctx, s, "AMIDrift", old, withdrawal)
		Expect(s.AWS().InstanceOf(ctx, s.AwaitRunning(ctx, app).Claim).Image.Name).To(HaveSuffix(previous), "the replacement's image")
	},
})
