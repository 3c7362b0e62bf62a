package suites

import (
	"context"
	"regexp"
	"slices"
	"strings"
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

// Some of EC2's instance types.
const (
	ec2Small  = "m5.large"
	ec2Medium = "m5.xlarge"
	// ec2Burstable costs about as much as ec2Small.
	ec2Burstable  = "t3.large"
	ec2Metal      = "m5.metal"
	ec2GPU        = "g4dn.8xlarge"
	ec2Trainium   = "trn1.2xlarge"
	ec2Inferentia = "inf2.xlarge"
)

const fleetChoiceCaveat = "The last choice is EC2 Fleet's, and the simulated one takes the cheapest offering that is in stock."

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/provisions-via-fleet",
	Title:    "A pending pod gets the cheapest instance that fits from an instant EC2 Fleet, and deleting its NodeClaim terminates the instance",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	Caveat:   fleetChoiceCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		// The request rules out the cheapest types of all.
		pod := fixtures.Pod("pod", fixtures.On(pool), fixtures.CPU("3"))
		start := s.Create(ctx, pool, pod)
		running := s.AwaitRunning(ctx, pod)

		By("reading what was asked of EC2")
		instance, fleet := s.AWS().InstanceOf(ctx, running.Claim), fleetOf(ctx, s, running.Claim)
		Expect(fleetsSince(ctx, s, start)).To(HaveLen(1), "all fleets")
		Expect(fleet).To(And(
			HaveField("Type", "instant"), HaveField("Count", 1), HaveField("CapacityType", karpv1.CapacityTypeOnDemand), HaveField("Strategy", "lowest-price"),
		), "the fleet")
		fitting := ec2Prices(ctx, s, func(t aws.InstanceType) bool { return t.Architecture == "x86_64" && t.CPUs > 3 })
		Expect(fleetTypes(fleet)).To(HaveEach(BeKeyOf(fitting)), "the fleet's types")
		Expect(fitting).To(HaveEach(BeNumerically(">=", fitting[instance.Type])), "the prices of the types that fit, against that of %s", instance.Type)
		Expect(running.Node.Spec.ProviderID).To(Equal(instance.ProviderID()), "the Node's provider ID")

		By("seeing the instance tagged with its NodeClaim")
		s.Await(ctx, running.Claim, reconcile.Annotated(awsv1.AnnotationInstanceTagged, "true"))
		Expect(s.AWS().InstanceOf(ctx, running.Claim).Tags).To(HaveKeyWithValue(awsv1.NodeClaimTagKey, running.Claim.Name), "the instance's tags")

		By("deleting the NodeClaim")
		forbidLaunches(ctx, s, pool)
		deletion := s.Delete(ctx, running.Claim)
		awaitCallAbout(ctx, s, "TerminateInstances", instance, deletion)
		s.Await(ctx, running.Claim, reconcile.Deleted())
		Expect(s.AWS().Instances(ctx)).To(ConsistOf(HaveField("State", aws.Terminated)), "all instances")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/fleet-sixty-types",
	Title:    "A fleet is offered only the 60 cheapest instance types that fit, and no GPU, Neuron or metal type while an ordinary one will do",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const most = 60
		isOrdinary := func(t aws.InstanceType) bool { return t.Devices == 0 && !strings.Contains(t.Name, "metal") }
		// Each architecture has a launch template of its own.
		anyArchitecture := fixtures.Require(corev1.LabelArchStable, karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64)
		general := fixtures.NodePool("general", anyArchitecture, fixtures.Require(awsv1.LabelInstanceCategory, "c", "m", "r"), fixtures.Requirements(
			karpv1.NodeSelectorRequirementWithMinValues{Key: awsv1.LabelInstanceSize, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"metal"}}))
		unrestricted := fixtures.NodePool("unrestricted", anyArchitecture)
		_, small := runOneAppOnEach(ctx, s, []*karpv1.NodePool{general, unrestricted})

		By("reading the fleet of a NodePool of c, m and r types")
		category := regexp.MustCompile(`^[cmr]\d`)
		allowed := ec2Prices(ctx, s, func(t aws.InstanceType) bool { return isOrdinary(t) && category.MatchString(t.Name) })
		Expect(len(allowed)).To(BeNumerically(">", most), "the number of types that the NodePool allows")
		offered := fleetTypes(fleetOf(ctx, s, small[0].Claim))
		Expect(offered).To(And(HaveLen(most), HaveEach(BeKeyOf(allowed))), "the fleet's types")
		var highestPrice float64
		for _, name := range offered {
			highestPrice = max(highestPrice, allowed[name])
			delete(allowed, name)
		}
		Expect(allowed).To(HaveEach(BeNumerically(">=", highestPrice)), "the prices of the types that were left out")

		By("reading the fleet of an unrestricted NodePool")
		ordinary := ec2Prices(ctx, s, isOrdinary)
		offered = fleetTypes(fleetOf(ctx, s, small[1].Claim))
		Expect(len(offered)).To(BeNumerically("<=", most), "the number of the fleet's types")
		Expect(offered).To(HaveEach(BeKeyOf(ordinary)), "the fleet's types")

		By("running a pod that fits so few types that none is left out for its price")
		claim := createAndAwait(ctx, s, fixtures.Pod("large", fixtures.On(unrestricted), fixtures.CPU("30"))).Claim
		Expect(requirementOn(claim.Spec.Requirements, corev1.LabelInstanceTypeStable).Values).To(ContainElements(ec2GPU, ec2Metal, "inf2.24xlarge"), "the NodeClaim's types")
		offered = fleetTypes(fleetOf(ctx, s, claim))
		Expect(len(offered)).To(BeNumerically("<", most), "the number of the fleet's types")
		Expect(offered).To(HaveEach(BeKeyOf(ordinary)), "the fleet's types")

		By("running a pod that only metal will do for")
		metal := fixtures.Pod("metal", fixtures.On(unrestricted), fixtures.Selecting(awsv1.LabelInstanceSize, "metal"))
		s.Create(ctx, metal)
		Expect(fleetTypes(fleetOf(ctx, s, s.AwaitRunning(ctx, metal).Claim))).To(ContainElement(ec2Metal), "the fleet's types")
	},
})

// forbidLaunches keeps Karpenter from launching a node for the pods of one that it is about to drain, as it does if it is quicker than their eviction.
func forbidLaunches(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) {
	GinkgoHelper()
	s.Update(ctx, pool, fixtures.Limit(corev1.ResourceCPU, "0"))
	s.Await(ctx, pool, reconcile.True("Ready"))
}

// ec2Prices returns the on-demand prices, by name, of those of EC2's own types that match.
func ec2Prices(ctx context.Context, s *e2e.Scenario, matches func(aws.InstanceType) bool) map[string]float64 {
	GinkgoHelper()
	prices := map[string]float64{}
	for _, t := range s.AWS().InstanceTypes(ctx) {
		if slices.Contains(t.Zones, aws.ZoneA) && matches(t) {
			prices[t.Name] = t.OnDemandPrice
		}
	}
	return prices
}

// awaitCallAbout waits for a call of an action that names an instance, and succeeds.
func awaitCallAbout(ctx context.Context, s *e2e.Scenario, action string, instance aws.Instance, since history.Mark) aws.Call {
	GinkgoHelper()
	return s.AWS().AwaitCall(ctx, action, since, "succeeds for "+instance.ID, func(call aws.Call) bool {
		return call.Error == "" && slices.Contains(call.Resources, instance.ID)
	})
}

// fleetOf returns the fleet that launched a NodeClaim's instance.
func fleetOf(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim) aws.Fleet {
	GinkgoHelper()
	return *awaitCallAbout(ctx, s, "CreateFleet", s.AWS().InstanceOf(ctx, claim), history.Mark{}).Fleet
}

// fleetsSince returns the fleets that were asked for without DryRun, whether or not they launched anything.
func fleetsSince(ctx context.Context, s *e2e.Scenario, since history.Mark) (fleets []aws.Fleet) {
	GinkgoHelper()
	for _, call := range s.AWS().Calls(ctx, "CreateFleet", since) {
		if call.Fleet != nil {
			fleets = append(fleets, *call.Fleet)
		}
	}
	return fleets
}

// fleetTypes names each instance type of a fleet once.
func fleetTypes(fleet aws.Fleet) (names []string) {
	for _, override := range fleet.Overrides {
		names = append(names, override.InstanceType)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
