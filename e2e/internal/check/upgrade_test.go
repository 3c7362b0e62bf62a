package check

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func classWith(fields string) string {
	return `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: class}, spec: {<<: {role: a, amiSelectorTerms: [{alias: al2023@v20260101}],
  subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}], metadataOptions: {httpPutResponseHopLimit: 1}, capacityReservationSelectorTerms: [{id: cr-1}]}, ` + fields + "}}\n---\n"
}

func TestAChangeIsFoundOnlyWhereTheUpgradeCrossesIt(t *testing.T) {
	const (
		rocket  = "amiSelectorTerms: [{alias: bottlerocket@v1.20.0}], "
		repairs = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {chartRef: {name: karpenter}, values: {replicas: 1, settings: {featureGates: {nodeRepair: true}}}}}\n---\n"
	)
	for _, test := range []struct{ content, before, after, says string }{
		{classWith("amiFamily: Custom, amiSelectorTerms: [{id: ami-1}]"), "v0.37.0", "v1.0.8", "karpenter.sh/unregistered"},
		{classWith("metadataOptions: {}"), "v0.36.0", "v1.0.8", "httpPutResponseHopLimit"},
		{classWith(`userData: "kind: NodeConfig\nmaxPods: 5"`), "v0.37.0", "v1.0.8", "NodeConfig overrides"},
		{poolWith(""), "v0.37.0", "v1.0.8", "Expiry is forceful"},
		{classWith(rocket + "instanceStorePolicy: RAID0"), "v1.0.8", "v1.1.5", "RAID0"},
		{poolWith("requirements: [{key: karpenter.k8s.aws/instance-accelerator-name, operator: In, values: [inferentia]}]"), "v1.0.8", "v1.1.5", "trainium"},
		{classWith("capacityReservationSelectorTerms: null"), "v1.5.5", "v1.6.4", "goes idle"},
		{appWith("", "resourceClaims: [{name: a, resourceClaimName: a}]"), "v1.6.4", "v1.7.2", "resourceClaims"},
		{repairs + poolWithBudgets(`{nodes: "0", schedule: "@daily", duration: 1h}, {nodes: "1"}`), "v1.14.3", "v1.15.0", "repair obeys"},
		{classWith(rocket + "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 4Gi}}]"), "v1.14.3", "v1.15.0", "6Gi"},
		{`{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {controller.kubernetes.io/pod-deletion-cost: "1"}}, spec: {containers: [{name: a, image: a}]}}`, "v1.14.3", "v1.15.0", "deprecated"},
	} {
		t.Run(test.says, func(t *testing.T) {
			changed := And(HaveField("ID", changedByUpgrade.id), HaveField("Message", ContainSubstring(test.says)))
			for from, want := range map[string]OmegaMatcher{test.before: ContainElement(changed), test.after: Not(ContainElement(changed)), "": Not(ContainElement(changed))} {
				options := optionsFor(test.content)
				options.From = from
				NewWithT(t).Expect(run(t, options).Findings).To(want, "from %s", from)
			}
		})
	}
}

func TestAnUpgradeListsItsStepsAndWhatSpecsSeeChange(t *testing.T) {
	g, options := NewWithT(t), optionsFor(poolWith("")+classWith(""))
	options.From = "v1.6.4"
	upgrade := run(t, options).Upgrade
	steps := lo.Map(upgrade.Steps, func(s Step, _ int) string { return fmt.Sprint(s.Release, " ", s.Change) })
	g.Expect(steps).To(ContainElements(
		ContainSubstring("1.6 supports Kubernetes up to 1.34, and 1.15 up to 1.37"), MatchRegexp("^1.7 .*iam:ListInstanceProfiles"), MatchRegexp("^1.12 .*CA bundle"),
		ContainSubstring("gone: karpenter_nodes_eviction_requests_total, karpenter_pods_pods_drained_total")))
	g.Expect(steps).NotTo(ContainElement(Or(HavePrefix("1.6 "), ContainSubstring("6Gi"))))
	g.Expect(upgrade.Differences).To(And(ContainElement(HaveField("Spec", "lifecycle/registration-timeout")), Not(ContainElement(HaveField("Spec", "budgets/by-reason")))))

	options = optionsFor(poolWith("nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: a}"))
	options.From = "v1.6.4"
	g.Expect(run(t, options).Upgrade.Steps).NotTo(ContainElement(HaveField("Change", ContainSubstring("iam:"))))
}
