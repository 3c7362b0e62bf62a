package api_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

func TestEachImpairmentIsFoundByItsOwnFilter(t *testing.T) {
	g := newRig(t)
	hung, cutOff, retiring, since := g.plant(), g.plant(), g.plant(), time.Now()
	g.steer(aws.Impair(
		aws.Impairment{Instance: hung, Kind: aws.InstanceCheckFailed, Since: since},
		aws.Impairment{Instance: cutOff, Kind: aws.SystemCheckFailed, Since: since},
		aws.Impairment{Instance: retiring, Kind: aws.RetirementScheduled}))
	having := func(name, value string) []ec2types.InstanceStatus {
		return lo.Must(g.ec2.DescribeInstanceStatus(g.ctx, &ec2.DescribeInstanceStatusInput{Filters: []ec2types.Filter{filter(name, value)}})).InstanceStatuses
	}
	failed := ConsistOf(And(HaveField("Status", ec2types.StatusTypeFailed), HaveField("ImpairedSince", HaveValue(BeTemporally("~", since)))))
	passed := ConsistOf(HaveField("Status", ec2types.StatusTypePassed))
	g.Expect(having("instance-status.status", "impaired")).To(ConsistOf(
		And(HaveField("InstanceId", &hung), HaveField("InstanceStatus.Details", failed), HaveField("SystemStatus.Details", passed), HaveField("Events", BeEmpty()))))
	g.Expect(having("system-status.status", "impaired")).To(ConsistOf(And(HaveField("InstanceId", &cutOff), HaveField("SystemStatus.Details", failed))))
	g.Expect(having("event.code", "instance-retirement")).To(ConsistOf(And(HaveField("InstanceId", &retiring), HaveField("Events", HaveLen(1)))))
}
