package diff_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/aws"
)

// onAWS returns a folder whose nine specs each launch, and make these calls too.
func onAWS(version string, calls ...aws.Call) *folder {
	f := passing(version, 9)
	f.run.Provider = "aws"
	for _, s := range f.specs {
		for _, call := range append(calls, aws.Call{Service: "ec2", Action: "CreateFleet"}) {
			s.Add(history.Record{AWS: &call})
		}
	}
	return f
}

func TestAWSActionsDifferUnlessATimerCallsThem(t *testing.T) {
	g, c := NewWithT(t), compare(t, onAWS("v1.6.2"), onAWS("v1.14.4",
		aws.Call{Service: "ec2", Action: "CreateFleet", DryRun: true}, aws.Call{Service: "pricing", Action: "GetProducts"},
		aws.Call{Service: "ec2", Action: "DescribeInstances"}))
	g.Expect(c.Differences).To(say("AWS actions that only v1.14.4 calls | ec2 | CreateFleet (dry run)"))
	g.Expect(c.Unsure).To(say("AWS actions seen only on v1.14.4 | pricing | GetProducts", "AWS actions seen only on v1.14.4 | ec2 | DescribeInstances"))
	g.Expect(c.Remarks).To(BeEmpty())
	g.Expect(c.Text(false)).To(And(ContainSubstring("(AWS provider v1.14.4, Karpenter core v1.14.3, Kubernetes"), ContainSubstring("\nCalls to AWS\n")))
}

func TestEC2IDsAreNoDifference(t *testing.T) {
	g, c := NewWithT(t), compare(t,
		onAWS("v1.15.0").exposing(9, `karpenter_x{machine="aws:///a/i-0123456789abcdef0",image="ami-0aaaaaaaa",nodeclass="a"} 1`),
		onAWS("v1.15.0").exposing(9, `karpenter_x{machine="aws:///a/i-0fedcba9876543210",image="ami-0bbbbbbbb",nodeclass="b"} 1`))
	g.Expect(c.Differences).To(BeEmpty())
	g.Expect(c.Unsure).To(BeEmpty())
}

func TestTwoProvidersAreToldApart(t *testing.T) {
	g, c := NewWithT(t), compare(t, passing("v1.8.2", 9), onAWS("v1.8.2"))
	g.Expect([]string{c.A.Name, c.A.Core, c.B.Name, c.B.Core}).To(Equal([]string{"kwok v1.8.2", "", "aws v1.8.2", "v1.8.0"}))
	g.Expect(c.Differences).To(BeEmpty())
	g.Expect(c.NotCompared).To(say("Calls to the cloud, as only aws v1.8.2 ran on the simulated AWS"))
	g.Expect(c.Text(false)).To(ContainSubstring("\nThe runs are of different providers, kwok and aws"))
}

func TestWhatSpecsExpectGoesByTheCore(t *testing.T) {
	for version, differences := range map[string]int{"v1.14.3": 0, "v1.14.4": 1} {
		t.Run(version, func(t *testing.T) {
			a, b := passing(version, 1), onAWS("v1.14.4")
			b.specs[0].Differences = []string{"Other words"}
			NewWithT(t).Expect(compare(t, a, b).Differences).To(HaveLen(differences), version)
		})
	}
}
