package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

const upgradeGuide = "https://karpenter.sh/docs/upgrading/upgrade-guide/"

// change is an entry of Karpenter's upgrade guide. Those that are traps on the new release whatever came before are rules of their own:
// removed APIs and fields, retired names, the kubelet's validation, dropped settings, and metrics.
type change struct {
	since string
	// what is a sentence, and do the step to take.
	what, do string
	// spec demonstrates it, if one does.
	spec string
	// aws says that it is the AWS provider's.
	aws bool
	// These return the path that it touches, or "". With none of them, it is a step for everyone.
	inClass    func(*pass, *subject) string
	inPool     func(*pass, *pool) string
	inWorkload func(*pass, *workload) string
	inSettings func(*settings) bool
	// alsoStep says that files show only some of those whom it touches, and mild that most of those need do nothing.
	alsoStep, mild bool
}

func family(s *subject) string { return admission.AMIFamily(s.Object) }

func lacks(path string) func(*pass, *subject) string {
	return func(_ *pass, s *subject) string { return when(!s.Has(path), path) }
}

// classOf is nil if the cluster's own files do not have it.
func (p *pass) classOf(pool *pool) *subject {
	class, _ := lo.Find(p.latest, func(s *subject) bool {
		return s.Kind.GroupKind() == ec2NodeClass && s.Name() == lo.FromPtr(pool.node.NodeClassRef).Name
	})
	return class
}

const acceleratorLabel = placement.AWS + "/instance-accelerator-name"

var (
	managedByKarpenter = regexp.MustCompile(`\b(maxPods|podsPerCore|clusterDNS|kubeReserved|systemReserved|evictionHard|evictionSoft|registerWithTaints):`)
	gpuFamily          = regexp.MustCompile(`^(g|p)\d`)
)

func wantsGPUs(pool *pool) bool {
	return slices.ContainsFunc(pool.node.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		return r.Operator != corev1.NodeSelectorOpNotIn && r.Operator != corev1.NodeSelectorOpDoesNotExist && (strings.Contains(r.Key, "instance-gpu") ||
			slices.ContainsFunc(r.Values, func(value string) bool { return gpuFamily.MatchString(value) || value == "g" || value == "p" }))
	})
}

var guide = []*change{
	{since: "v0.37", what: "An EC2NodeClass has a readiness condition, and launches nothing on the old CRD", do: "upgrade the CRDs first", aws: true},
	{since: "v0.37", what: "Logs name the controller in a field, the controller nodeclass is split in three, and conditions lose their severity", do: "update queries on logs and conditions"},

	{since: "v1.0", what: "The v1 APIs arrive, and 1.1 drops v1beta1", do: "go through the newest patch of 1.0 with its conversion webhooks, and let it migrate the stored objects before you go on", spec: "api/served-versions"},
	{
		since: "v1.0", what: "Expiry is forceful: an expired node drains at once, past every budget and before it has a replacement", do: "set expireAfter on purpose, or to Never", spec: "expiration/ignores-budgets",
		inPool: func(_ *pass, p *pool) string { return when(p.node.ExpireAfter.Duration != nil, nodePath+"expireAfter") }, alsoStep: true, mild: true,
	},
	{since: "v1.0", what: "Drift can no longer be turned off", do: `if it was off, add a budget of "0" for Drifted`, spec: "drift/cannot-be-disabled"},
	{
		since: "v1.0", what: "With amiFamily: Custom, a node must join with the taint karpenter.sh/unregistered:NoExecute", do: "add it in the user data", aws: true,
		inClass: func(_ *pass, s *subject) string {
			return when(family(s) == "custom" && !strings.Contains(s.Text("spec.userData"), "karpenter.sh/unregistered"), "spec.amiFamily")
		},
	},
	{
		since: "v1.0", what: "httpPutResponseHopLimit defaults to 1, so pods can no longer reach the instance's metadata", do: "give pods roles of their own, or set it to 2", aws: true,
		inClass: lacks("spec.metadataOptions.httpPutResponseHopLimit"), mild: true,
	},
	{since: "v1.0", what: "associatePublicIPAddress is no longer set to false in private subnets", do: "set it in the EC2NodeClass if a policy of yours demands it", aws: true},
	{
		since: "v1.0", what: "On AL2023, Karpenter's NodeConfig overrides the kubelet settings in the user data", do: "move them to spec.kubelet", aws: true,
		inClass: func(_ *pass, s *subject) string {
			return when(family(s) == "al2023" && strings.Contains(s.Text("spec.userData"), "NodeConfig") && managedByKarpenter.MatchString(s.Text("spec.userData")), "spec.userData")
		},
	},
	{
		since: "v1.0", what: "The standard AL2023 images no longer count as fit for GPUs", do: "use an AL2023 release that has accelerated images, or select such an image yourself", aws: true,
		inPool: func(p *pass, pool *pool) string {
			return when(wantsGPUs(pool) && p.classOf(pool) != nil && strings.HasPrefix(p.classOf(pool).Text("spec.amiSelectorTerms[0].alias"), "al2023@"), nodePath+"nodeClassRef")
		}, mild: true,
	},
	{since: "v1.0", what: "The tag karpenter.sh/managed-by gives way to eks:eks-cluster-name, and Ubuntu is no longer an AMI family", do: "update the controller's IAM policy, and whatever else reads that tag", aws: true},
	{since: "v1.0", what: "The controller deletes pods, updates Nodes and patches CRDs, and waits for an instance to end before it removes the Node", do: "update its RBAC if you keep that yourself"},
	{
		since: "v1.0", what: "The chart requires its two replicas to be in different zones", do: "have nodes of your own in two zones, or set replicas: 1", aws: true, alsoStep: true, mild: true,
		inSettings: func(s *settings) bool {
			replicas, set := s.value("replicas")
			_, spread := s.value("topologySpreadConstraints")
			return len(s.layers) > 0 && !spread && (!set || replicas.Text("") != "1")
		},
	},
	{since: "v1.0", what: "Metrics move from port 8000 to 8080, and LOGGING_CONFIG, ASSUME_ROLE_ARN, ASSUME_ROLE_DURATION and LEADER_ELECT are gone", do: "update scrapes, network policies and variables"},

	{since: "v1.1", what: "The v1beta1 compatibility annotations are ignored, and a nodeClassRef needs its group and kind", do: "check the objects in the cluster too, as a conversion may have annotated them", spec: "api/required-and-immutable"},
	{
		since: "v1.1", what: "instanceStorePolicy: RAID0 takes effect on Bottlerocket, and a node older than its v1.22.0 then does not join", do: "use Bottlerocket v1.22.0 or later", aws: true, spec: "aws/bottlerocket-raid0",
		inClass: func(_ *pass, s *subject) string {
			_, version, _ := strings.Cut(s.Text("spec.amiSelectorTerms[0].alias"), "@")
			return when(family(s) == "bottlerocket" && s.Text("spec.instanceStorePolicy") == "RAID0" && version != "latest" && semver.Compare(version, "v1.22") < 0, "spec.instanceStorePolicy")
		},
	},
	{
		since: "v1.1", what: "instance-accelerator-name is inferentia only for the first Inferentia, and else inferentia2 or trainium", do: "add the other names if you mean those too", aws: true, spec: "aws/neuron-labels",
		inPool: requirementWhere(func(_ *pass, _ *pool, r karpv1.NodeSelectorRequirementWithMinValues) bool {
			return r.Key == acceleratorLabel && slices.Equal(r.Values, []string{"inferentia"})
		}),
		inWorkload: func(_ *pass, w *workload) string {
			return when(lo.SomeBy(slices.Concat(w.pod().Demands...), func(r *scheduling.Requirement) bool {
				return r.Key == acceleratorLabel && slices.Equal(r.Values(), []string{"inferentia"})
			}), strings.TrimPrefix(w.selectorPath(), w.podPath))
		},
	},
	{since: "v1.1", what: "Launch templates are tagged eks:eks-cluster-name, and no longer karpenter.k8s.aws/cluster", do: "update policies and scripts that read the old tag", aws: true, spec: "aws/cluster-tag"},
	{since: "v1.1", what: "The metrics operator_status_condition_* and operator_termination_* are deprecated", do: "move to those for each kind, such as operator_nodeclaim_status_condition_count"},
	{since: "v1.2", what: "The controllers nodeclass.status and nodeclass.termination become nodeclass, and reasons of disruption are in lower case", do: "update queries on logs and metrics", spec: "metrics/reason-label-case"},
	{
		since: "v1.6", what: "Reservations are used only through capacityReservationSelectorTerms, so an open one goes idle and is still billed", do: "if you have open reservations, select them before you upgrade", aws: true,
		spec: "aws/open-reservation-unused", inClass: lacks("spec.capacityReservationSelectorTerms"), alsoStep: true, mild: true,
	},
	{
		since: "v1.7", what: "Instance profiles are made under the path /karpenter/, and the controller needs iam:ListInstanceProfiles", do: "update its IAM policy", aws: true,
	},
	{since: "v1.7", what: "The reason liveness becomes registration_timeout", do: "update queries on karpenter_nodeclaims_disrupted_total", spec: "lifecycle/registration-timeout"},
	{
		since: "v1.7", what: "A pod with resourceClaims gets no node by default", do: "run such pods on nodes that exist, or from 1.14 turn DRA on", spec: "scheduling/dra-pods-ignored",
		inWorkload: func(p *pass, w *workload) string {
			on, _ := p.state(resourceClaims)
			return when(len(w.template.Spec.ResourceClaims) > 0 && w.getsNodes() && !on, "spec.resourceClaims")
		},
	},
	{since: "v1.8", what: "The NodePool CRD gains static capacity", do: "upgrade the CRDs, which Helm does not do for the main chart"},
	{since: "v1.9", what: "The CloudFormation template splits the controller's policy into five", do: "attach all five if you use it", aws: true},
	{since: "v1.10", what: "Interruptible reservations have a warning of their own", do: "add its detail-type to the EventBridge rules if you use them", aws: true, spec: "aws/interruptible-reservation"},
	{since: "v1.11", what: "Placement groups need ec2:DescribePlacementGroups, and placement-group/* among the resources of a launch", do: "update the IAM policy if you use them", aws: true, spec: "aws/placement-group"},
	{since: "v1.12", what: "The controller needs ec2:DescribeInstanceStatus, and for zonal shift arc-zonal-shift:GetManagedResource", do: "update its IAM policy", aws: true, spec: "aws/instance-status"},
	{since: "v1.12", what: "The cluster's CA bundle joins the EC2NodeClass's hash, and the guide says that existing nodes drift", do: "expect them to be replaced, and set your budgets for it", aws: true, spec: "aws/ca-bundle-drift"},
	{since: "v1.14", what: "CapacityBuffers have a new CRD", do: "upgrade the CRDs"},
	{since: "v1.14", what: "Consolidation takes nodes in another order, under every policy", do: "watch the packing and the cost, or rehearse the upgrade"},
	{since: "v1.15", what: "The CRDs gain the reason Unhealthy, and leave spec.kubelet to the controller", do: "upgrade the CRDs, and watch each EC2NodeClass's ValidationSucceeded, as a bad kubelet setting is no longer refused when applied"},
	{
		since: "v1.15", what: "With NodeRepair, a repair obeys budgets and PDBs, and waits for a replacement", do: "give budgets that block other reasons a list of reasons, or set settings.legacyNodeRepair", spec: "repair/budgets", alsoStep: true,
		inPool: func(p *pass, pool *pool) string {
			on, _ := p.state(coreGate(release.NodeRepair))
			i := slices.IndexFunc(pool.spec.Disruption.Budgets, func(b karpv1.Budget) bool { return b.Reasons == nil && budget.IsZero(b) })
			return when(on && i >= 0, budgetPath(i))
		},
	},
	{since: "v1.15", what: "Values change in the labels reason, consolidation_type and error of four metrics", do: "check the alerts and dashboards that are not in these files", spec: "metrics/reason-label-case"},
	{
		since: "v1.15", what: "Bottlerocket's NVIDIA images for Kubernetes 1.37 do not launch with a /dev/xvda of less than 6Gi", do: "raise its volumeSize", aws: true,
		inClass: func(p *pass, s *subject) string {
			if family(s) != "bottlerocket" || semver.Compare(p.cluster.Kubernetes, "v1.37") < 0 {
				return ""
			}
			users := lo.Filter(p.around.pools, func(pool *pool, _ int) bool { return lo.FromPtr(pool.node.NodeClassRef).Name == s.Name() })
			for i := range s.Field("spec.blockDeviceMappings").Len {
				path := fmt.Sprintf("spec.blockDeviceMappings[%d].", i)
				size, err := resource.ParseQuantity(s.Text(path + "ebs.volumeSize"))
				if s.Text(path+"deviceName") == "/dev/xvda" && s.isKnownValid(path+"ebs") && err == nil && size.Value() < 6<<30 && (len(users) == 0 || lo.SomeBy(users, (*pool).MayHaveGPUs)) {
					return path + "ebs.volumeSize"
				}
			}
			return ""
		},
	},
	{
		since: "v1.15", what: "To steer consolidation by " + corev1.PodDeletionCost + " is deprecated", do: "set karpenter.sh/disruption-cost to the same value", spec: "consolidation/prefers-cheap-pods", mild: true,
		inWorkload: func(_ *pass, w *workload) string {
			return when(lo.HasKey(w.template.Annotations, corev1.PodDeletionCost) && !lo.HasKey(w.template.Annotations, "karpenter.sh/disruption-cost"), "metadata.annotations."+corev1.PodDeletionCost)
		},
	},
	{since: "v1.15", what: "The gate PodDeletionCostManagement needs patch on pods, and RebootForRepair needs ec2:RebootInstances", do: "grant those before you turn either on"},
}
