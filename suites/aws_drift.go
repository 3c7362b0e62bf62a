package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

const restartEmptiesCachesCaveat = "On the real clock Karpenter is restarted to empty its caches. Left running, it takes up to 2 minutes to see such a change."

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/ami-drift",
	Title:    "Publishing a newer AMI that an EC2NodeClass selects by tag replaces its nodes, with no edit and no restart",
	Takes:    90 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The EC2NodeClass is resolved each minute, from a cache that lasts another.
		const noticed = 3 * time.Minute
		tags, now := aws.Tags{"team": "platform"}, s.Now()
		first := aws.Image{ID: "ami-00000000000000001", Name: "golden-1", Architecture: "x86_64", Created: now.Add(-time.Hour), Tags: tags}
		second := aws.Image{ID: "ami-00000000000000002", Name: "golden-2", Architecture: "x86_64", Created: now, Tags: tags}
		s.AWS().Steer(ctx, aws.PublishImage(first))
		class := fixtures.EC2NodeClass("golden", fixtures.AMIsTagged(tags))
		pool := fixtures.NodePool("pool", fixtures.NodeClass(class.Name))
		app := fixtures.Deployment("app", fixtures.On(pool))
		s.Create(ctx, class, pool, app)
		old := s.AwaitRunning(ctx, app)
		s.Expect(ctx, class, resolvedAMIs(first.ID))
		Expect(old.Claim.Status.ImageID).To(Equal(first.ID), "the first NodeClaim's image")

		By("publishing a newer image")
		published := s.AWS().Steer(ctx, aws.PublishImage(second))
		s.Await(ctx, class, resolvedAMIs(second.ID).After(published).Within(noticed))

		By("seeing the node replaced, and drained only once its replacement is ready")
		replacement := awaitReplacedFor(ctx, s, "AMIDrift", old, published)
		Expect(s.AwaitRunning(ctx, app).Claim.Name).To(Equal(replacement.Name), "the NodeClaim that the pod moved to")
		Expect(replacement.Status.ImageID).To(Equal(second.ID), "the replacement's image")
		Expect(s.AWS().InstanceOf(ctx, replacement).Image.ID).To(Equal(second.ID), "the image of the replacement's instance")
		s.ExpectOrder(s.First(ctx, replacement, reconcile.True("Ready")), s.First(ctx, old.Pod, reconcile.Deleting()))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/ami-alias-latest",
	Title:    "A new AL2023 release drifts the nodes of an EC2NodeClass at al2023@latest once Karpenter restarts, and never those of a pinned EC2NodeClass",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:   "Without a restart the drift is only put off: Karpenter keeps what SSM told it for 24 hours, or until that image is deprecated.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const next = "v20260201"
		latest, pinned := s.AWS().NodeClass(), fixtures.EC2NodeClass("pinned", fixtures.AMIAlias("al2023@"+aws.FirstAL2023))
		s.Create(ctx, pinned)
		pools := []*karpv1.NodePool{
			fixtures.NodePool("latest", fixtures.Budget("0")),
			fixtures.NodePool("pinned", fixtures.Budget("0"), fixtures.NodeClass(pinned.Name)),
		}
		_, nodes := runOneAppOnEach(ctx, s, pools)
		first := amisOf(s.Latest(ctx, latest))
		s.Expect(ctx, pinned, resolvedAMIs(first...))
		expectNoNewAMI := func(class *awsv1.EC2NodeClass, pool *karpv1.NodePool, claim *karpv1.NodeClaim) {
			// The new generation has the AMIs resolved again now, instead of within 2 minutes.
			s.Update(ctx, class, sameSecurityGroupByID())
			s.Await(ctx, class, reconcile.True("AMIsReady"))
			s.Expect(ctx, class, resolvedAMIs(first...))
			awaitDriftCheck(ctx, s, pool, claim)
			s.Never(ctx, claim, reconcile.True("Drifted"))
		}

		By("releasing a new version, which the running Karpenter does not see")
		s.AWS().Steer(ctx, aws.ReleaseAL2023(next))
		expectNoNewAMI(latest, pools[0], nodes[0].Claim)

		By("restarting Karpenter")
		restart := s.RestartKarpenter(ctx)
		awaitDriftedFor(ctx, s, "AMIDrift", nodes[0].Claim, restart)
		Expect(s.Latest(ctx, latest).Status.AMIs).To(HaveEach(HaveField("Name", ContainSubstring(next))), "the AMIs at latest")
		expectNoNewAMI(pinned, pools[1], nodes[1].Claim)

		By("moving the pin")
		awaitDriftedFor(ctx, s, "AMIDrift", nodes[1].Claim, s.Update(ctx, pinned, fixtures.AMIAlias("al2023@"+next)))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/subnet-drift",
	Title:    "One more selected subnet drifts no node, and a node whose own subnet is no longer selected is replaced in one that is",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:   restartEmptiesCachesCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		class := s.AWS().NodeClass()
		own := aws.Subnet{ID: aws.SubnetID(aws.ZoneA), Zone: aws.ZoneA}
		added := aws.Subnet{ID: "subnet-added", Zone: aws.ZoneA, Tags: aws.Tags{aws.DiscoveryTag: aws.ClusterName}}
		pool := fixtures.NodePool("pool", fixtures.Require(corev1.LabelTopologyZone, aws.ZoneA))
		app, old := runApp(ctx, s, pool)
		Expect(s.AWS().InstanceOf(ctx, old.Claim).Subnet).To(Equal(own.ID), "the first instance's subnet")

		By("tagging one more subnet")
		tagged := steerAndLetPoll(ctx, s, aws.PutSubnet(added))
		s.Await(ctx, class, resolvedSubnet(added.ID).After(tagged).Within(awsNoticed))

		By("seeing Karpenter compare the node, and leave it")
		awaitDriftCheck(ctx, s, pool, old.Claim)
		s.Never(ctx, old.Claim, reconcile.True("Drifted"))
		s.ExpectUntouched(ctx, old)

		By("untagging the node's own subnet")
		untagged := steerAndLetPoll(ctx, s, aws.PutSubnet(own))
		s.Await(ctx, class, reconcile.Not(resolvedSubnet(own.ID)).After(untagged).Within(awsNoticed))
		replacement := awaitReplacedFor(ctx, s, "SubnetDrift", old, untagged)
		Expect(s.AwaitRunning(ctx, app).Claim.Name).To(Equal(replacement.Name), "the NodeClaim that the pod moved to")
		Expect(s.AWS().InstanceOf(ctx, replacement).Subnet).To(Equal(added.ID), "the replacement's subnet")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/security-group-drift",
	Title:    "One more selected security group replaces every node of the EC2NodeClass with one that has both",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:   restartEmptiesCachesCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		added := aws.SecurityGroup{ID: "sg-0000000000000002", Name: "added", Tags: aws.Tags{aws.DiscoveryTag: aws.ClusterName}}
		app, old := runApp(ctx, s, fixtures.NodePool("pool"))
		Expect(s.AWS().InstanceOf(ctx, old.Claim).SecurityGroups).To(ConsistOf(aws.SecurityGroupID), "the first instance's groups")

		By("tagging one more group")
		tagged := steerAndLetPoll(ctx, s, aws.PutSecurityGroup(added))
		s.Await(ctx, s.AWS().NodeClass(), resolvedSecurityGroup(added.ID).After(tagged).Within(awsNoticed))

		By("seeing the node replaced")
		replacement := awaitReplacedFor(ctx, s, "SecurityGroupDrift", old, tagged)
		Expect(s.AwaitRunning(ctx, app).Claim.Name).To(Equal(replacement.Name), "the NodeClaim that the pod moved to")
		Expect(s.AWS().InstanceOf(ctx, replacement).SecurityGroups).To(ConsistOf(aws.SecurityGroupID, added.ID), "the replacement's groups")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/nodeclass-drift",
	Title:       "Changing an EC2NodeClass's tags or kubelet settings changes its hash and drifts the nodes of all its NodePools, and changing its selector terms does not",
	Takes:       15 * time.Second,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "Kubelet settings drift the nodes without changing the hash."}},
	Needs:       []e2e.Capability{e2e.SimulatedAWS},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		class := s.AWS().NodeClass()
		inZone := fixtures.Require(corev1.LabelTopologyZone, aws.ZoneA)
		_, nodes := runOneAppOnEach(ctx, s, []*karpv1.NodePool{
			fixtures.NodePool("first", inZone, fixtures.Budget("0")), fixtures.NodePool("second", inZone, fixtures.Budget("0")),
		})
		firstHash := reconcile.Annotated(awsv1.AnnotationEC2NodeClassHash, nodes[0].Claim.Annotations[awsv1.AnnotationEC2NodeClassHash])
		s.Await(ctx, class, firstHash)
		expectDriftFrom := func(change fixtures.EC2ClassOption, hash reconcile.Condition) {
			edit := s.Update(ctx, class, change)
			for _, node := range nodes {
				awaitDriftedFor(ctx, s, "NodeClassDrift", node.Claim, edit)
			}
			s.Await(ctx, class, hash, reconcile.HasAnnotation(awsv1.AnnotationEC2NodeClassHash))
		}

		By("adding a tag")
		expectDriftFrom(fixtures.EC2Tags(aws.Tags{"team": "platform"}), reconcile.Not(firstHash))

		// An unchanged hash would not show that Karpenter has looked. One that changes back does.
		By("removing it, and selecting the nodes' image, subnet and group by other terms")
		undo := s.Update(ctx, class, fixtures.EC2Tags(nil), fixtures.AMIAlias("al2023@"+aws.FirstAL2023),
			fixtures.Subnets(awsv1.SubnetSelectorTerm{ID: aws.SubnetID(aws.ZoneA)}), sameSecurityGroupByID())
		s.Await(ctx, class, firstHash.After(undo), reconcile.True("Ready"))
		for _, node := range nodes {
			s.Await(ctx, node.Claim, reconcile.Not(reconcile.HasCondition("Drifted")).After(undo))
		}

		By("setting the kubelet's maxPods")
		hash := reconcile.Not(firstHash)
		if s.On("1.0") {
			hash = firstHash
		}
		expectDriftFrom(fixtures.MaxPods(20), hash)
	},
})

// sameSecurityGroupByID gives an EC2NodeClass a new generation, and changes nothing about its nodes.
func sameSecurityGroupByID() fixtures.EC2ClassOption {
	return fixtures.SecurityGroups(awsv1.SecurityGroupSelectorTerm{ID: aws.SecurityGroupID})
}

func awaitDriftedFor(ctx context.Context, s *e2e.Scenario, reason string, claim *karpv1.NodeClaim, cause history.Mark) {
	GinkgoHelper()
	s.Await(ctx, claim, reconcile.True("Drifted").After(cause), reconcile.Reason("Drifted", reason).After(cause))
}

// awaitReplacedFor waits until the spec's only node has drifted and gone, and returns the NodeClaim that took its place.
func awaitReplacedFor(ctx context.Context, s *e2e.Scenario, reason string, old e2e.Placement, cause history.Mark) *karpv1.NodeClaim {
	GinkgoHelper()
	awaitDriftedFor(ctx, s, reason, old.Claim, cause)
	s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(cause))
	replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, cause)
	s.Never(ctx, replacement, reconcile.True("Drifted"))
	return replacement
}

func amisOf(class *awsv1.EC2NodeClass) (ids []string) {
	for _, ami := range class.Status.AMIs {
		ids = append(ids, ami.ID)
	}
	slices.Sort(ids)
	return ids
}

// resolvedAMIs wants an EC2NodeClass's status to list just these images, which are given in order.
func resolvedAMIs(ids ...string) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to list the AMIs %v", ids), func(class *awsv1.EC2NodeClass) error {
		if listed := amisOf(class); !slices.Equal(listed, ids) {
			return fmt.Errorf("it lists %v", listed)
		}
		return nil
	})
}

func resolvedSecurityGroup(id string) reconcile.Condition {
	return reconcile.That("to list the security group "+id, func(class *awsv1.EC2NodeClass) error {
		if !slices.ContainsFunc(class.Status.SecurityGroups, func(group awsv1.SecurityGroup) bool { return group.ID == id }) {
			return fmt.Errorf("it lists %v", class.Status.SecurityGroups)
		}
		return nil
	})
}

func resolvedSubnet(id string) reconcile.Condition {
	return reconcile.That("to list the subnet "+id, func(class *awsv1.EC2NodeClass) error {
		if !slices.ContainsFunc(class.Status.Subnets, func(subnet awsv1.Subnet) bool { return subnet.ID == id }) {
			return fmt.Errorf("it lists %v", class.Status.Subnets)
		}
		return nil
	})
}
