package provider

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	stock "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

func TestTheSettingOnlyShortensRepairTolerations(t *testing.T) {
	g := NewWithT(t)
	p := &CloudProvider{CloudProvider: &stock.CloudProvider{}}
	for _, setting := range []string{"", "24h"} {
		t.Setenv(cloud.RepairTolerationSetting, setting)
		g.Expect(p.RepairPolicies()).To(Equal(p.CloudProvider.RepairPolicies()))
	}
	t.Setenv(cloud.RepairTolerationSetting, "5s")
	g.Expect(p.RepairPolicies()).To(HaveEach(HaveField("TolerationDuration", 5*time.Second)))
	for _, setting := range []string{"soon", "-1s"} {
		t.Setenv(cloud.RepairTolerationSetting, setting)
		g.Expect(func() { p.RepairPolicies() }).To(PanicWith(MatchError(ContainSubstring(setting))))
	}
}

func TestGivenRepairPoliciesReplaceTheStockOnes(t *testing.T) {
	g := NewWithT(t)
	p := &CloudProvider{CloudProvider: &stock.CloudProvider{}}
	t.Setenv(cloud.RepairPoliciesSetting, `[{"ConditionType": "Smoking"}]`)
	g.Expect(p.RepairPolicies()).To(Equal([]cloudprovider.RepairPolicy{{ConditionType: "Smoking"}}))
	t.Setenv(cloud.RepairPoliciesSetting, "{")
	g.Expect(func() { p.RepairPolicies() }).To(PanicWith(MatchError(cloud.ErrMisconfigured)))
}
