package explain

import (
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/cloud"
)

func call(action string, resources ...string) *aws.Call {
	return &aws.Call{Service: "ec2", Action: action, Resources: resources}
}

func fleet(errors []string, launched ...string) *aws.Call {
	c := call("CreateFleet", launched...)
	c.Fleet = &aws.Fleet{Count: 1, CapacityType: "spot", Errors: errors}
	return c
}

func TestCallsAreSortedByWhatTheyDid(t *testing.T) {
	for c, kind := range map[*aws.Call]Kind{
		fleet([]string{"InsufficientInstanceCapacity"}, "i-1"):                                    Launch,
		fleet([]string{"InsufficientInstanceCapacity"}):                                           Refusal,
		call("TerminateInstances", "i-1"):                                                         Deletion,
		call("ReceiveMessage", "i-1"):                                                             Message,
		call("ReceiveMessage"):                                                                    Poll,
		call("CreateTags", "i-1"):                                                                 Call,
		{Action: "CreateFleet", DryRun: true, Error: "DryRunOperation"}:                           Poll,
		{Action: "CreateFleet", DryRun: true, Error: "UnauthorizedOperation"}:                     Refusal,
		{Action: "CreateFleet", Fleet: &aws.Fleet{}, Error: "InvalidSubnetID.NotFound"}:           Refusal,
		{Action: "GetInstanceProfile", Error: "NoSuchEntity"}:                                     Poll,
		{Action: "TerminateInstances", Error: "InvalidInstanceID.NotFound"}:                       Call,
		{Action: "DescribeVolumes", Error: "InvalidAction", Unsupported: "it is not implemented"}: Refusal,
	} {
		t.Run(c.String(), func(t *testing.T) {
			NewWithT(t).Expect(describeCall(c, nil).Kind).To(Equal(kind), c.String())
		})
	}
}

func TestPollsAreFoldedWithinAStep(t *testing.T) {
	b := historytest.New()
	for range 2 {
		b.Add(history.Record{AWS: call("DescribeSubnets")})
		b.Add(history.Record{AWS: call("DescribeImages")})
	}
	b.Add(history.Record{Step: "next"})
	b.Add(history.Record{AWS: call("DescribeImages")})
	NewWithT(t).Expect(written(t, b.History)).To(Equal(`  +1.0s  AWS   ec2:DescribeSubnets (2 times, until +3.0s)
  +2.0s  AWS   ec2:DescribeImages (2 times, until +4.0s)
  +5.0s        == next
  +6.0s  AWS   ec2:DescribeImages
`))
}

func TestExplanationHasItsInstancesCallsAndFailedFleets(t *testing.T) {
	g, b := NewWithT(t), historytest.New()
	b.Add(history.Record{AWS: fleet([]string{"InsufficientInstanceCapacity"})})
	for _, id := range []string{"i-1", "i-2"} {
		b.Add(history.Record{AWS: fleet(nil, id)})
		entry := &corev1.ConfigMap{ObjectMeta: historytest.Meta(id)}
		entry.Labels = map[string]string{cloud.InstanceLabel: id}
		labels := map[string]string{corev1.LabelInstanceTypeStable: "m5.large", corev1.LabelTopologyZone: "zone"}
		g.Expect(cloud.Instance{ProviderID: "aws:///zone/" + id, NodeName: id, Labels: labels}.StoreIn(entry)).To(Succeed())
		b.Put(entry)
	}
	claim := &karpv1.NodeClaim{ObjectMeta: historytest.Meta("claim"), Status: karpv1.NodeClaimStatus{NodeName: "i-1", ProviderID: "aws:///zone/i-1"}}
	b.Put(claim)
	b.Add(history.Record{AWS: call("DescribeSubnets")})
	b.Add(history.Record{AWS: call("TerminateInstances", "i-1")})

	g.Expect(Explanation{History: b.History, Subjects: []history.Ref{history.RefOf(claim)}}.String()).To(Equal(`
history     +3.0s  NodeClaim claim  instance launched: m5.large, zone
            +6.0s  NodeClaim claim  created
events    none
related   none
aws         +1.0s  AWS   ec2:CreateFleet for 1 spot of 0 offerings InsufficientInstanceCapacity
            +2.0s  AWS   ec2:CreateFleet for 1 spot of 0 offerings i-1 (NodeClaim claim)
            +8.0s  AWS   ec2:TerminateInstances i-1 (NodeClaim claim)
log       none
`))
	g.Expect(written(t, b.History)).To(MatchRegexp(`Node i-2 +instance launched`), "an instance with no claim")
}

func TestNodeClassSaysWhatItSelected(t *testing.T) {
	b := historytest.New()
	class := &awsv1.EC2NodeClass{ObjectMeta: historytest.Meta("class")}
	b.Put(class)
	class.Status.Subnets = []awsv1.Subnet{{ID: "subnet-b"}, {ID: "subnet-a"}}
	b.Put(class)
	class.Status.Subnets = []awsv1.Subnet{{ID: "subnet-a"}, {ID: "subnet-b"}}
	class.Status.CapacityReservations = []awsv1.CapacityReservation{{ID: "cr-1", State: "expiring"}}
	b.Put(class)
	NewWithT(t).Expect(written(t, b.History)).To(Equal(`  +1.0s  EC2NodeClass class  created
  +2.0s  EC2NodeClass class  status.subnets=subnet-a,subnet-b
  +3.0s  EC2NodeClass class  status.capacityReservations=cr-1 (expiring)
`))
}
