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

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/nodeclass-not-ready",
	Title:    "An EC2NodeClass whose selector matches no subnet, security group or AMI says which, and its NodePool launches nothing until that is fixed",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		nothing := aws.Tags{aws.DiscoveryTag: "misspelt"}
		cases := []*struct {
			name, condition, reason string
			fault, mend             fixtures.EC2ClassOption
			class                   *awsv1.EC2NodeClass
			pool                    *karpv1.NodePool
			pod                     *corev1.Pod
		}{{
			name: "no-subnet", condition: "SubnetsReady", reason: "SubnetsNotFound",
			fault: fixtures.Subnets(awsv1.SubnetSelectorTerm{Tags: nothing}), mend: fixtures.Subnets(awsv1.SubnetSelectorTerm{ID: aws.SubnetID(aws.ZoneA)}),
		}, {
			name: "no-group", condition: "SecurityGroupsReady", reason: "SecurityGroupsNotFound",
			fault: fixtures.SecurityGroups(awsv1.SecurityGroupSelectorTerm{Tags: nothing}), mend: sameSecurityGroupByID(),
		}, {
			name: "no-ami", condition: "AMIsReady", reason: "AMINotFound",
			fault: fixtures.AMIsTagged(nothing), mend: fixtures.AMIAlias("al2023@latest"),
		}}
		for _, c := range cases {
			c.class, c.pool = fixtures.EC2NodeClass(c.name, c.fault), fixtures.NodePool(c.name, fixtures.NodeClass(c.name))
			c.pod = fixtures.Pod(c.name, fixtures.On(c.pool))
			s.Create(ctx, c.class, c.pool, c.pod)
		}

		By("seeing each EC2NodeClass say what it lacks")
		for _, c := range cases {
			s.Await(ctx, c.class, reconcile.False(c.condition), reconcile.Reason(c.condition, c.reason), reconcile.False("Ready"))
			s.Await(ctx, c.pool, reconcile.False("NodeClassReady"), reconcile.Message("NodeClassReady", c.condition), reconcile.False("Ready"))
		}

		By("seeing Karpenter pass over their pods, and serve a later one from a healthy NodePool")
		awaitUnschedulablePods(ctx, s, len(cases))
		runOneAppOn(ctx, s, fixtures.NodePool("healthy"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")

		By("fixing the selectors")
		for _, c := range cases {
			s.Update(ctx, c.class, c.mend)
		}
		for _, c := range cases {
			s.Await(ctx, c.class, reconcile.True(c.condition), reconcile.True("Ready"))
			s.Expect(ctx, s.AwaitRunning(ctx, c.pod).Claim, reconcile.InPool(c.pool))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/ami-selector-required",
	Title:    "The API server refuses an EC2NodeClass that has an amiFamily and no amiSelectorTerms",
	Takes:    5 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		classWith := func(terms []awsv1.AMISelectorTerm) *awsv1.EC2NodeClass {
			class := fixtures.EC2NodeClass("family", fixtures.AMIs(terms...))
			class.Spec.AMIFamily = new(awsv1.AMIFamilyAL2023)
			return class
		}
		expectInvalid(s.TryCreate(ctx, classWith(nil)), "an EC2NodeClass without terms", "spec.amiSelectorTerms: Required value")
		expectInvalid(s.TryCreate(ctx, classWith([]awsv1.AMISelectorTerm{})), "an EC2NodeClass with an empty list of terms", "spec.amiSelectorTerms", "at least 1")

		By("creating the same EC2NodeClass with a term")
		class := classWith([]awsv1.AMISelectorTerm{{Alias: "al2023@latest"}})
		s.Create(ctx, class)
		s.Await(ctx, class, reconcile.True("Ready"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/disable-dry-run",
	Title:    "A denied CreateFleet makes an EC2NodeClass fail validation, or with DISABLE_DRY_RUN leaves it ready and fails each launch instead",
	Takes:    25 * time.Second,
	Releases: ">=1.6",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics, e2e.KarpenterControl},
	Caveat: "The simulator denies an action by its name. No IAM policy is evaluated. " +
		"On the real clock Karpenter is restarted to see the denial, which otherwise takes it up to 36 minutes.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const validated = "ValidationSucceeded"
		// A validation is cached for 10 minutes in 1.6, 30 later, and 25 to 35 from 1.15.
		const revalidated = 35*time.Minute + awsPoll + awsSlack
		class := s.AWS().NodeClass()

		By("denying CreateFleet, and seeing the EC2NodeClass validated again")
		denial := steerAndLetPoll(ctx, s, aws.Deny("CreateFleet"))
		s.Await(ctx, class, reconcile.False(validated).After(denial).Within(revalidated),
			reconcile.Reason(validated, "CreateFleetAuthCheckFailed"), reconcile.False("Ready"))
		Expect(s.AWS().Calls(ctx, "CreateFleet", denial)).To(HaveEach(HaveField("DryRun", true)), "the calls of CreateFleet")

		By("seeing Karpenter consider a pod, and make no NodeClaim")
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.False("NodeClassReady"))
		app := fixtures.Deployment("app", fixtures.On(pool))
		s.Create(ctx, app)
		s.AwaitMetricAtLeast(ctx, e2e.Metric{Name: "karpenter_pods_scheduling_decision_duration_seconds_count"}, 1)
		Expect(s.KarpenterLog(ctx, "ignoring nodepool, not ready")).NotTo(BeEmpty(), "what Karpenter logged of the NodePool")
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(BeEmpty(), "all NodeClaims")

		By("restarting with DISABLE_DRY_RUN")
		start := s.RestartKarpenter(ctx, e2e.Setting{Name: "DISABLE_DRY_RUN", Value: "true"})
		s.Await(ctx, class, reconcile.True(validated).After(start), reconcile.True("Ready").After(start))
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, start)
		s.Await(ctx, claim, reconcile.Unknown("Launched"), reconcile.Reason("Launched", "Unauthorized"))
		Expect(s.AWS().Instances(ctx)).To(BeEmpty(), "instances")

		By("allowing CreateFleet")
		s.AWS().Steer(ctx, aws.Deny())
		Expect(s.AwaitRunning(ctx, app).Claim.Name).To(Equal(claim.Name), "the pod's NodeClaim")
		s.Expect(ctx, class, onlyStartUpDryRunSince(start))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/nodeclass-controller-metric",
	Title:       "The controller of EC2NodeClasses is named nodeclass in metrics, and operator_ec2nodeclass series report each EC2NodeClass's conditions",
	Takes:       5 * time.Second,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "The controller is named nodeclass.status, and there are no operator_ec2nodeclass series."}},
	Needs:       []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		class := fixtures.EC2NodeClass("measured")
		s.Create(ctx, class)
		s.Await(ctx, class, reconcile.True("Ready"))

		ready := e2e.Metric{Name: "operator_ec2nodeclass_status_condition_count"}.With("name", class.Name).With("type", "Ready")
		if s.On("1.0") {
			s.AwaitMetricAtLeast(ctx, reconcilesOf("nodeclass.status"), 1)
			expectNoSeries(ctx, s, reconcilesOf("nodeclass"), ready)
			return
		}
		s.AwaitMetricAtLeast(ctx, reconcilesOf("nodeclass"), 1)
		expectNoSeries(ctx, s, reconcilesOf("nodeclass.status"))
		s.AwaitMetric(ctx, ready.With("status", "True"), 1)
	},
})

// onlyStartUpDryRunSince allows the one dry run with which the controller checks, as it starts, that it can reach EC2.
func onlyStartUpDryRunSince(start history.Mark) reconcile.Condition {
	return reconcile.InHistory("to be validated with no dry run", func(h *history.History, _ history.Ref) error {
		var dryRuns []string
		for _, record := range h.AWSCalls() {
			if record.AWS.DryRun && record.After(start) {
				dryRuns = append(dryRuns, record.AWS.Action)
			}
		}
		if !slices.Equal(dryRuns, []string{"DescribeInstanceTypes"}) {
			return fmt.Errorf("the dry runs since %s were %v", start.What, dryRuns)
		}
		return nil
	})
}
