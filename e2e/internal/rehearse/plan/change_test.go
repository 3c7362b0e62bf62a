package plan_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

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

func manifestsOf(objects []plan.Object) []string {
	return lo.Map(objects, func(o plan.Object, _ int) string { return string(o.JSON) })
}

func TestAChangeLeavesBoundClaimsAndTheirClassesAlone(t *testing.T) {
	const (
		storageClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: ebs, metadata: {name: NAME, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`
		volumeClaim  = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk, namespace: shop}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
		volume       = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv, uid: a}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: ebs, volumeHandle: a},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1c]}]}]}}}}`
		statefulSet = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {selector: {matchLabels: {app: a}}, ` + template + `,
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`
	)
	g, general := NewWithT(t), pool("general", "", "")
	bound := strings.Replace(volumeClaim, "spec: {", "spec: {volumeName: pv, storageClassName: gp2, ", 1)
	before := planOf(t, general, strings.Replace(storageClass, "NAME", "gp2", 1), bound, volume, statefulSet)
	after := then(t, before, general, strings.Replace(storageClass, "NAME", "gp3", 1), volumeClaim, statefulSet)
	g.Expect(manifestsOf(after.Foundations)).To(And(ContainElements(manifestsOf(before.Foundations)), ContainElement(ContainSubstring(`"volumeName":"pv"`))))
	g.Expect(after.Workloads[0].JSON).To(And(MatchJSON(before.Workloads[0].JSON), ContainSubstring("gp2")))
}

func TestDeletingANodePoolLeavesTheOthersClassAlone(t *testing.T) {
	onAKS := func(name string) string {
		return pool(name, "nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: "+name+"}", "")
	}
	before := planOf(t, onAKS("a"), onAKS("b"))
	NewWithT(t).Expect(then(t, before, onAKS("b")).Pool("b").JSON).To(MatchJSON(before.Pool("b").JSON))
}

func TestExportedPodsLendTheirRequestsToWhatAChangeDoesNotEdit(t *testing.T) {
	container := func(name, cpu string) string {
		return "{name: " + name + ", image: a, resources: {requests: {cpu: " + cpu + "}}}"
	}
	web := func(cpu string) string { return deployment("web", "3", "containers: ["+container("app", cpu)+"]") }
	running := func(name, cpu string) string {
		pod := strings.Replace(exportedPod(name, "ReplicaSet web-5d", "ip-1"), "{name: a, image: a}", container("app", cpu)+", "+container("proxy", "200m"), 1)
		return strings.Replace(pod, "metadata: {", "metadata: {uid: "+name+", ", 1)
	}
	cpus := func(p *plan.Plan) []string {
		return lo.Map(as[appsv1.Deployment](t, p.Workloads[0].Object).Spec.Template.Spec.Containers, func(c corev1.Container, _ int) string { return c.Resources.Requests.Cpu().String() })
	}
	g, general := NewWithT(t), pool("general", "", "")
	before := planOf(t, general, web("100m"), running("web-5d-a", "1"), running("web-5d-b", "1500m"), running("web-5d-c", "1500m"))
	g.Expect(cpus(before)).To(Equal([]string{"1500m", "200m"}))
	g.Expect(before.Workloads[0].Uneven).To(BeTrue())
	g.Expect(then(t, before, general, web("100m")).Workloads[0].JSON).To(MatchJSON(before.Workloads[0].JSON))
	g.Expect(cpus(then(t, before, general, web("2")))).To(Equal([]string{"2", "200m"}))
}
