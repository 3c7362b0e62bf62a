package plan_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan/plantest"
)

func then(t *testing.T, before *plan.Plan, documents ...string) *plan.Plan {
	t.Helper()
	input, items, err := plantest.Read(t.Context(), documents...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	after, err := before.Then(input, items)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return after
}

func TestWhatTheNewManifestsLackIsDeletedUnlessTheyDoNotSpeakOfIt(t *testing.T) {
	general, web := pool("general", "", ""), deployment("web", "2", "")
	exported := strings.Replace(deployment("other", "1", ""), "metadata: {", "metadata: {uid: a, ", 1)
	before := []string{general, pool("spare", "", ""), web, deployment("old", "1", ""), exported}
	for name, c := range map[string]struct{ after, changes []string }{
		"the same":        {before, nil},
		"a whole new set": {[]string{general, web, deployment("new", "1", "")}, []string{"NodePool spare is deleted", "Deployment shop/old is deleted", "Deployment shop/new is added"}},
		"pools alone":     {[]string{pool("general", "expireAfter: 1h", ""), pool("spare", "", "")}, []string{"NodePool general is changed"}},
		"a refused one":   {[]string{pool("general", "typo: 1", ""), pool("spare", "", "")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(then(t, planOf(t, before...), c.after...).Changes).To(Equal(c.changes))
		})
	}
}

func TestAChangeToWhatIsDroppedIsStillAChange(t *testing.T) {
	written := class("userData: DATA")
	input := func(userData, image string) []string {
		return []string{pool("general", "", ""), strings.Replace(written, "DATA", userData, 1), deployment("web", "2", "containers: [{name: a, image: "+image+"}]")}
	}
	applied := func(p *plan.Plan) []string {
		return []string{string(stockOf(t, p).Classes[0].JSON), string(p.Workloads[0].JSON)}
	}
	g, before := NewWithT(t), planOf(t, input("hunter2", "hunter2")...)
	g.Expect(applied(then(t, before, input("hunter2", "hunter2")...))).To(Equal(applied(before)))
	g.Expect(applied(then(t, before, input("hunter3", "hunter3")...))).To(HaveEach(And(Not(BeElementOf(applied(before))), Not(ContainSubstring("hunter")))))
}

func TestAChangeKeepsTheReplicasThatItDoesNotGiveAndAddsNoPlaceholder(t *testing.T) {
	before := planOf(t, pool("general", "", ""), deployment("web", "12", ""))
	after := then(t, before, pool("general", "", ""), pool("gpu", "taints: [{key: a, effect: NoSchedule}]", ""), strings.Replace(deployment("web", "1", ""), "replicas: 1,", "", 1))
	NewWithT(t).Expect(sizes(after)).To(Equal(map[string]int{"Deployment shop/web": 12}))
}

func TestAChangeToAnotherProvidersClassDriftsItsPlaceholder(t *testing.T) {
	input := func(disk string) []string {
		return []string{
			pool("general", "nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: a}", ""),
			"{apiVersion: karpenter.azure.com/v1beta1, kind: AKSNodeClass, metadata: {name: a}, spec: {osDiskSizeGB: " + disk + "}}",
			"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: " + disk + "}]}}",
		}
	}
	g, before := NewWithT(t), planOf(t, input("64")...)
	after := then(t, before, input("128")...)
	g.Expect(stockOf(t, after).Classes[0].JSON).NotTo(MatchJSON(stockOf(t, before).Classes[0].JSON))
	g.Expect(after.Changes).To(Equal([]string{"AKSNodeClass a is changed", "Service web is changed, but its kind is not simulated"}))
}
