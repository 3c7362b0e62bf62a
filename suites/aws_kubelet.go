package suites

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/kube-reserved",
	Title:       "The memory that Karpenter reserves for Kubernetes follows the type's ENI limit on AL2023, whatever maxPods and RESERVED_ENIS say, and the pod limit on Bottlerocket",
	Takes:       20 * time.Second,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "RESERVED_ENIS lowers the reserved memory on AL2023 too."}},
	Needs:       []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:      "These are Karpenter's estimates for an m5.large. No kubelet reports what is really allocatable.",
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		type estimate struct {
			name         string
			class        []fixtures.EC2ClassOption
			memory, pods string
		}
		expectEstimates := func(estimates ...estimate) {
			var pools []*karpv1.NodePool
			for _, e := range estimates {
				s.Create(ctx, fixtures.EC2NodeClass(e.name, e.class...))
				pools = append(pools, fixtures.NodePool(e.name, fixtures.NodeClass(e.name), fixtures.InstanceTypes("m5.large")))
			}
			createPoolsUntilReady(ctx, s, pools...)
			for _, pool := range pools {
				s.Create(ctx, fixtures.Pod(pool.Name, fixtures.On(pool)))
			}
			for i, e := range estimates {
				claim := s.AwaitCount[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pools[i]), reconcile.True("Launched"))[0]
				s.Expect(ctx, claim, estimatedAllocatable(corev1.ResourceCPU, "1930m"),
					estimatedAllocatable(corev1.ResourceMemory, e.memory), estimatedAllocatable(corev1.ResourcePods, e.pods))
			}
		}
		bottlerocket, dense := fixtures.AMIAlias("bottlerocket@latest"), fixtures.MaxPods(110)
		// The memory of a Node that joined would replace Karpenter's own figure.
		s.AWS().Steer(ctx, aws.WithholdNodes(true))

		By("launching with no ENI reserved")
		expectEstimates(
			estimate{"al2023", nil, "6903Mi", "29"},
			estimate{"al2023-dense", []fixtures.EC2ClassOption{dense}, "6903Mi", "110"},
			estimate{"bottlerocket-dense", []fixtures.EC2ClassOption{bottlerocket, dense}, "6012Mi", "110"},
		)

		By("launching with one ENI reserved")
		s.RestartKarpenter(ctx, e2e.Setting{Name: "RESERVED_ENIS", Value: "1"})
		al2023 := "6903Mi"
		if s.On("1.0") {
			al2023 = "7002Mi"
		}
		expectEstimates(
			estimate{"al2023-eni", nil, al2023, "20"},
			estimate{"bottlerocket-eni", []fixtures.EC2ClassOption{bottlerocket}, "7002Mi", "20"},
		)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "aws/bottlerocket-raid0",
	Title: "With instanceStorePolicy RAID0, Bottlerocket gets an essential bootstrap command that mounts the instance store, however old its version",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedAWS},
	Differences: []e2e.Difference{
		{Releases: "1.0", Behaviour: "The policy is ignored."},
		{Releases: "1.1 - 1.6", Behaviour: "The command always names the folders to bind. Later releases leave that to Bottlerocket from its 1.46."},
	},
	Caveat:   "User data is read, never run, so an image that is too old for the command joins here all the same.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const (
			table        = "[settings.bootstrap-commands.000-mount-instance-storage]"
			commands     = "commands = [['apiclient', 'ephemeral-storage', 'init'], ['apiclient', 'ephemeral-storage', 'bind'%s]]"
			namedFolders = ", '--dirs', '/var/lib/containerd', '/var/lib/kubelet', '/var/log/pods'"
		)
		latest := fixtures.AMIAlias("bottlerocket@latest")
		s.Create(ctx,
			fixtures.EC2NodeClass("latest", latest, fixtures.RAID0()),
			fixtures.EC2NodeClass("old", fixtures.AMIAlias("bottlerocket@v1.21.0"), fixtures.RAID0()),
			fixtures.EC2NodeClass("no-policy", latest),
		)
		var pools []*karpv1.NodePool
		for _, class := range []string{"latest", "old", "no-policy"} {
			pools = append(pools, fixtures.NodePool(class, fixtures.NodeClass(class), fixtures.InstanceTypes("g4dn.8xlarge")))
		}
		_, nodes := runOneAppOnEach(ctx, s, pools)
		userData := func(i int) string { return s.AWS().InstanceOf(ctx, nodes[i].Claim).Template.UserData }
		mounts := func(folders string) OmegaMatcher {
			return ConsistOf(fmt.Sprintf(commands, folders), "mode = 'always'", "essential = true")
		}

		By("reading each instance's user data")
		mountsNothing := And(ContainSubstring("[settings.kubernetes]"), Not(ContainSubstring("ephemeral-storage'")))
		Expect(userData(2)).To(mountsNothing, "the user data without the policy")
		if s.On("1.0") {
			Expect([]string{userData(0), userData(1)}).To(HaveEach(mountsNothing), "the user data with the policy")
			return
		}
		if s.On("<=1.6") {
			Expect(linesOfTOMLTable(userData(0), table)).To(mounts(namedFolders), "the command for the latest version")
		} else {
			Expect(linesOfTOMLTable(userData(0), table)).To(mounts(""), "the command for the latest version")
		}
		Expect(linesOfTOMLTable(userData(1), table)).To(mounts(namedFolders), "the command for the old version")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/kubelet-expressions",
	Title:    "With NodeClassCEL on, an expression in kubeReserved is worked out for each instance type, and with it off the EC2NodeClass fails validation",
	Takes:    30 * time.Second,
	Releases: ">=1.15",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const validated = "ValidationSucceeded"
		reserving := func(cpu string) fixtures.EC2ClassOption { return fixtures.KubeReserved(map[string]string{"cpu": cpu}) }
		class := fixtures.EC2NodeClass("computed", reserving("vcpus * 100"))
		s.Create(ctx, class)
		sizes := []*struct {
			instanceType, allocatable string
			pod                       *corev1.Pod
		}{{instanceType: ec2Small, allocatable: "1800m"}, {instanceType: ec2Medium, allocatable: "3600m"}}
		pool := fixtures.NodePool("pool", fixtures.NodeClass(class.Name))

		By("seeing the EC2NodeClass refused while the gate is off")
		s.Create(ctx, pool)
		s.Await(ctx, class, reconcile.False(validated), reconcile.Reason(validated, "KubeletExpressionsDisabled"))
		s.Await(ctx, pool, reconcile.False("NodeClassReady"))

		By("seeing Karpenter pass over its pods, and serve a later one from a healthy NodePool")
		for _, size := range sizes {
			size.pod = fixtures.Pod(strings.ReplaceAll(size.instanceType, ".", "-"), fixtures.On(pool), fixtures.Selecting(corev1.LabelInstanceTypeStable, size.instanceType))
			s.Create(ctx, size.pod)
		}
		awaitUnschedulablePods(ctx, s, len(sizes))
		runOneAppOn(ctx, s, fixtures.NodePool("healthy"))
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodePool's NodeClaims")

		By("turning the gate on")
		start := s.RestartKarpenter(ctx, awsGateOn("NodeClassCEL"))
		s.Await(ctx, class, reconcile.True(validated).After(start))
		for _, size := range sizes {
			running := s.AwaitRunning(ctx, size.pod)
			s.Expect(ctx, running.Claim, estimatedAllocatable(corev1.ResourceCPU, size.allocatable))
			// The Node follows the user data.
			Expect(running.Node.Status.Allocatable.Cpu().String()).To(Equal(size.allocatable), "the allocatable CPU of the %s", size.instanceType)
		}

		By("misspelling the variable")
		misspelt := fixtures.EC2NodeClass("misspelt", reserving("cpus * 100"))
		s.Create(ctx, misspelt)
		s.Await(ctx, misspelt, reconcile.False(validated), reconcile.Reason(validated, "KubeletExpressionInvalid"))
	},
})

// estimatedAllocatable wants a NodeClaim to expect exactly this much of a resource to be allocatable.
func estimatedAllocatable(name corev1.ResourceName, quantity string) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to have %s %s allocatable", quantity, name), func(claim *karpv1.NodeClaim) error {
		if got := claim.Status.Allocatable[name]; !got.Equal(resource.MustParse(quantity)) {
			return fmt.Errorf("it has %s", &got)
		}
		return nil
	})
}

// linesOfTOMLTable returns the lines between a table's header and the next one.
func linesOfTOMLTable(document, header string) (lines []string) {
	_, rest, _ := strings.Cut(document, header)
	for line := range strings.Lines(rest) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			break
		} else if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
