package timeline

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/kwok/aws"
)

func TestRoutineCallsDoNotDrownALaunch(t *testing.T) {
	g, b := NewWithT(t), historytest.New()
	for i := range 1000 {
		id := []string{fmt.Sprint("i-", i)}
		b.Add(history.Record{AWS: &aws.Call{Service: "ec2", Action: "DescribeInstances", Resources: id}})
		b.Add(history.Record{AWS: &aws.Call{Service: "ec2", Action: "CreateTags", Resources: id}})
		if i == 499 {
			b.Add(history.Record{AWS: &aws.Call{Service: "ec2", Action: "CreateFleet", Fleet: &aws.Fleet{Count: 1, CapacityType: "spot"}, Resources: id}})
		}
	}
	c := Of(b.History, history.Ref{}, time.Time{})
	g.Expect(c.Lanes).To(ConsistOf(And(HaveField("Cloud", true), HaveField("Marks", []Mark{
		{At: 1000, Kind: explain.Poll, Text: "ec2:DescribeInstances", Repeats: 999, Until: 2000_000},
		{At: 1001_000, Kind: explain.Launch, Text: "ec2:CreateFleet for 1 spot of 0 offerings i-499", Label: "launched"},
	}))))
	g.Expect(c.Notes).To(ContainElement(HavePrefix("1000 entries")))
}
