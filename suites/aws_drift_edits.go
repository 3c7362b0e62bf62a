package suites

import (
	"context"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/role-drift",
	Title:       "Changing an EC2NodeClass's role replaces its nodes with ones in a new instance profile, and so does naming an instance profile in its place",
	Takes:       60 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedAWS},
	Differences: []e2e.Difference{{Releases: "<=1.6", Behaviour: "The API server refuses both edits"}},
	Caveat:      "Every role and instance profile exists in the simulator, and a node joins whichever it has.",
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const role, profile = "other-role", "own-profile"
		class := s.AWS().NodeClass()
		app, old := runApp(ctx, s, fixtures.NodePool("pool"))
		first := s.AWS().InstanceOf(ctx, old.Claim)
		Expect(first.Role).To(Equal(aws.Role), "the first instance's role")
		if s.On("<=1.6") {
			_, refusal := s.DryRun(ctx, s.Latest(ctx, class), `{"spec": {"role": "`+role+`"}}`)
			Expect(refusal).To(MatchError(ContainSubstring("immutable field changed")), "the API server's answer")
			_, refusal = s.DryRun(ctx, s.Latest(ctx, class), `{"spec": {"role": null, "instanceProfile": "`+profile+`"}}`)
			Expect(refusal).To(MatchError(ContainSubstring("You must delete and recreate")), "the API server's answer")
			return
		}

		By("changing the role")
		edit := s.Update(ctx, class, func(class *awsv1.EC2NodeClass) { class.Spec.Role = role })
		second := s.AWS().InstanceOf(ctx, awaitReplacedFor(ctx, s, "NodeClassDrift", old, edit))
		Expect(second.Role).To(Equal(role), "the replacement's role")
		// In the old profile, the new role would have reached the old node at once.
		Expect(second.Template.InstanceProfile).To(
			And(Equal(s.Latest(ctx, class).Status.InstanceProfile), Not(Equal(first.Template.InstanceProfile))), "the replacement's instance profile")

		By("naming an instance profile instead")
		old = s.AwaitRunning(ctx, app)
		edit = s.Update(ctx, class, func(class *awsv1.EC2NodeClass) { class.Spec.Role, class.Spec.InstanceProfile = "", new(profile) })
		third := s.AWS().InstanceOf(ctx, awaitReplacedFor(ctx, s, "NodeClassDrift", old, edit))
		Expect(third.Template.InstanceProfile).To(Equal(profile), "the replacement's instance profile")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/block-device-drift",
	Title:    "Changing only the size of a volume in an EC2NodeClass replaces its nodes with ones that have that much ephemeral storage",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		expectVolume := func(claim *karpv1.NodeClaim, gib int) {
			GinkgoHelper()
			Expect(s.AWS().InstanceOf(ctx, claim).Template.VolumesGiB).To(Equal(map[string]int{"/dev/xvda": gib}), "the instance's volumes")
			Expect(s.Latest(ctx, claim).Status.Capacity.StorageEphemeral().Value()).To(BeEquivalentTo(gib<<30), "the NodeClaim's ephemeral storage")
		}
		class := fixtures.EC2NodeClass("sized", fixtures.RootVolume("40Gi"))
		s.Create(ctx, class)
		_, old := runApp(ctx, s, fixtures.NodePool("pool", fixtures.NodeClass(class.Name)))
		expectVolume(old.Claim, 40)

		By("doubling the volume")
		edit := s.Update(ctx, class, fixtures.RootVolume("80Gi"))
		expectVolume(awaitReplacedFor(ctx, s, "NodeClassDrift", old, edit), 80)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/new-label-drift",
	Title:    "Requiring a label drifts a NodeClaim that was launched before the provider had that label, though its instance type meets the requirement",
	Takes:    20 * time.Second,
	Releases: ">=1.8",
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	Caveat:   "No older release runs. The spec takes instance-capability-flex off a NodeClaim, as one from 1.6 lacks it.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		flex := awsv1.LabelInstanceCapabilityFlex
		unlabel := func(claim *karpv1.NodeClaim) { delete(claim.Labels, flex) }
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Small), fixtures.Budget("0"))
		_, nodes := runAppOnNodes(ctx, s, pool, 2)
		older, newer := nodes[0].Claim, nodes[1].Claim
		s.Expect(ctx, older, reconcile.HasLabel(flex, "false"))

		By("taking the label off one NodeClaim, which drifts nothing")
		s.Update(ctx, older, unlabel)
		awaitDriftCheck(ctx, s, pool, older)
		s.Await(ctx, newer, reconcile.True("Consolidatable"))
		s.Never(ctx, older, reconcile.True("Drifted"))

		By("requiring the value that both were launched with")
		// The reconcile that takes Consolidatable back also checks for drift.
		edit := s.Update(ctx, pool, fixtures.Require(flex, "false"), fixtures.ConsolidateAfter(time.Hour))
		awaitDriftedFor(ctx, s, "RequirementsDrifted", older, edit)
		s.Await(ctx, newer, reconcile.Not(reconcile.HasCondition("Consolidatable")).After(edit))
		s.Never(ctx, newer, reconcile.True("Drifted"))

		By("taking the label off the other")
		awaitDriftedFor(ctx, s, "RequirementsDrifted", newer, s.Update(ctx, newer, unlabel))
	},
})
