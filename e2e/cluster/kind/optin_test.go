package kind

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyAFeatureThatIsOnGetsMoreThanTheChartGrants(t *testing.T) {
	g := NewWithT(t)
	g.Expect(optInRules(nil)).To(BeEmpty())
	g.Expect(optInRules(map[string]string{"IGNORE_DRA_REQUESTS": "true", "FEATURE_GATES": "PodDeletionCostManagement=false,NodeRepair=true"})).To(BeEmpty())
	g.Expect(optInRules(map[string]string{"IGNORE_DRA_REQUESTS": "false"})).To(ConsistOf(HaveField("Resources", ContainElement("resourceclaims"))))
	g.Expect(optInRules(map[string]string{"FEATURE_GATES": "PodDeletionCostManagement=true"})).To(ConsistOf(HaveField("Verbs", ConsistOf("patch"))))
}
