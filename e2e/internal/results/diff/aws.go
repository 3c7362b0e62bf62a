package diff

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/kwok/aws"
)

// timedActions are called as the controller starts or on a timer, so whether a history has them is a matter of the machine's pace.
var timedActions = []string{
	"ec2:DeleteLaunchTemplate", "ec2:DescribeInstanceStatus", "ec2:DescribeInstanceTypeOfferings", "ec2:DescribeInstanceTypes",
	"ec2:DescribeSpotPriceHistory", "iam:ListInstanceProfiles", "pricing:GetProducts", "sqs:GetQueueUrl", "sqs:ReceiveMessage",
}

// listedActions are timed too, unless they ask for something by name.
var listedActions = []string{"ec2:DescribeInstances", "ec2:DescribeLaunchTemplates"}

func (o observations) noteCall(call *aws.Call) {
	o.note(fact{sort: anyAWSCall}, "")
	action := fact{sort: awsAction, owner: call.Service, name: call.Action + lo.Ternary(call.DryRun, " (dry run)", "")}
	if slices.Contains(timedActions, call.Name()) || slices.Contains(listedActions, call.Name()) && len(call.Resources) == 0 {
		o.noteTransient(action)
	} else {
		o.note(action, "")
	}
}

// compareProviders warns that what differs may be the provider's doing.
func (c *comparer) compareProviders() {
	if c.a.Provider == c.b.Provider {
		return
	}
	c.Remarks = append(c.Remarks, fmt.Sprintf("The runs are of different providers, %s and %s, so a difference may be the provider's and not the core's",
		c.a.Provider, c.b.Provider))
	c.eachWay(func(one, _ *run) {
		if providers.Named(one.Provider).Source().Simulator != nil {
			c.NotCompared.add(AWSCalls, "Calls to the cloud, as only "+one.name+" ran on the "+one.Cloud())
		}
	})
}
