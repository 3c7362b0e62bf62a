package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan/plantest"
	"github.com/plumbline/plumbline/kwok/stages"
)

const template = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}"

func custom(kind, name, spec string) string {
	group := lo.Ternary(kind == "Rollout", "argoproj.io", "example.com")
	return fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: %s, namespace: shop}, spec: {%s}}", group, kind, name, spec)
}

func exportedPod(name, owner, node string) string {
	kind, ownerName, _ := strings.Cut(owner, " ")
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: shop, labels: {pod-template-hash: 5d},
  ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, uid: "1", controller: true}]}, spec: {nodeName: %s, containers: [{name: a, image: a}]}}`, name, kind, ownerName, node)
}

func sizes(p *plan.Plan) map[string]int {
	return lo.SliceToMap(p.Workloads, func(w *plan.Workload) (string, int) { return w.Object.Object, w.Replicas })
}

func TestOtherControllersWorkloadsRunOrQualifyTheVerdict(t *testing.T) {
	g := NewWithT(t)
	p := planOf(t, pool("general", "", ""), custom("Rollout", "canary", "replicas: 4, "+template),
		deployment("lent", "0", ""), custom("Rollout", "borrower", "replicas: 3, workloadRef: {kind: Deployment, name: lent}"),
		deployment("queue", "0", ""), custom("ScaledObject", "queue", "minReplicaCount: 2, scaleTargetRef: {name: queue}"),
		custom("Kafka", "bus", "kafka: {replicas: 3}"), custom("ScaledJob", "batch", "jobTargetRef: {"+template+"}"), custom("HelmRelease", "shop", "chart: {}"),
		custom("Database", "db", "instances: 2"), exportedPod("db-1", "Database db", "a"), exportedPod("db-2", "Database db", "b"))
	g.Expect(sizes(p)).To(Equal(map[string]int{"Rollout shop/canary": 4, "Rollout shop/borrower": 3, "Deployment shop/queue": 2, "Database shop/db": 2}))
	g.Expect(said(p.NotRehearsed)).To(ConsistOf(HavePrefix("Kafka shop/bus"), HavePrefix("ScaledJob shop/batch"), HavePrefix("HelmRelease shop/shop")))
}

func TestExportedPodsKeepTheirNodes(t *testing.T) {
	g := NewWithT(t)
	p := planOf(t, pool("general", "", ""), pool("unused", "taints: [{key: a, effect: NoSchedule}]", ""), claim("one", "m5.large", "spot", "nodeName: ip-1"), deployment("web", "2", ""),
		exportedPod("web-5d-a", "ReplicaSet web-5d", "ip-1"),
		strings.TrimSuffix(exportedPod("web-5d-b", "ReplicaSet web-5d", "managed"), "}")+`, status: {conditions: [{type: Ready, status: "False"}]}}`,
		exportedPod("proxy", "Node ip-1", "ip-1"))
	g.Expect(p.Workloads).To(HaveLen(1), "an export with pods needs no placeholder")
	g.Expect(p.Workloads[0].Homes).To(Equal([]plan.Home{
		{Pod: "web-5d-a", Claim: "one", Node: "ip-1", Annotations: map[string]string{}},
		{Pod: "web-5d-b", Node: "managed", Annotations: map[string]string{stages.ReadyAnnotation: "false"}},
	}))
	g.Expect(p.OtherNodes).To(ConsistOf(And(HaveField("Name", "managed"), HaveField("Spec.Unschedulable", true))))
}

func TestAPodThatFitsFewNodesIsPlacedFirst(t *testing.T) {
	asking := func(resources string) string {
		return "containers: [{name: a, image: a, resources: {limits: {" + resources + "}}}]"
	}
	p := planOf(t, pool("general", "", ""), deployment("small", "1", asking("cpu: 1")), deployment("big", "1", asking("cpu: 8")),
		deployment("embed", "1", asking("nvidia.com/gpu: 1")), deployment("train", "1", asking("nvidia.com/gpu: 8")))
	NewWithT(t).Expect(lo.Map(p.HardestFirst(), func(w *plan.Workload, _ int) string { return strings.TrimPrefix(w.Object.Object, "Deployment shop/") })).To(Equal([]string{"train", "embed", "big", "small"}))
}

func TestOnlyAZonalVolumeIsKeptAndStaysInItsZone(t *testing.T) {
	g, volumeClaim := NewWithT(t), func(name, spec string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + ", namespace: shop}, spec: {resources: {requests: {storage: 1Gi}}, " + spec + "}}"
	}
	p := planOf(t, pool("general", "", ""), volumeClaim("disk", "accessModes: [ReadWriteOnce], volumeName: pv"), volumeClaim("files", "accessModes: [ReadWriteMany]"),
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: ebs, volumeHandle: hunter2},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.ebs.csi.aws.com/zone, operator: In, values: [eu-west-1c]}]}]}}}}`,
		deployment("db", "1", "volumes: [{name: a, persistentVolumeClaim: {claimName: disk}}, {name: b, persistentVolumeClaim: {claimName: files}}]"))
	g.Expect(as[appsv1.Deployment](t, p.Workloads[0].Object).Spec.Template.Spec.Volumes).To(ConsistOf(HaveField("PersistentVolumeClaim.ClaimName", "disk")))
	volume, _ := lo.Find(p.Foundations, func(o plan.Object) bool { return o.Object == "PersistentVolume pv" })
	g.Expect(string(volume.JSON)).NotTo(ContainSubstring("hunter2"))
	g.Expect(as[corev1.PersistentVolume](t, volume).Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions).To(ConsistOf(
		corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"us-east-1c"}}))
}

func TestACronJobKeepsItsScheduleAndItsPodsEnd(t *testing.T) {
	for schedule, runs := range map[string]string{"0 3 * * *": "5m0s", "*/2 * * * *": "1m0s"} {
		p := planOf(t, pool("general", "", ""), fmt.Sprintf(
			`{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: %q, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}`, schedule))
		NewWithT(t).Expect(p.Workloads).To(HaveLen(1))
		NewWithT(t).Expect(as[batchv1.CronJob](t, p.Workloads[0].Object).Spec).To(And(
			HaveField("Schedule", schedule), HaveField("JobTemplate.Spec.Template.Annotations", HaveKeyWithValue(plan.RunTimeAnnotation, runs))))
	}
}

func TestWorkloadsAreScaledByTheScheduleAndByKEDA(t *testing.T) {
	g := NewWithT(t)
	steps, err := plan.ReadSchedule(fileWith(t, `
- {workload: web, schedule: "0 8 * * *", replicas: 9}
- {workload: shop/web, schedule: "0 21 * * *", timeZone: Europe/Berlin, replicas: 1}
- {workload: Deployment shop/late, after: 90m, replicas: 2}`))
	g.Expect(err).NotTo(HaveOccurred())
	p := planWith(t, plan.Options{Schedule: steps}, pool("general", "", ""), deployment("web", "3", ""), deployment("late", "0", ""), deployment("office", "1", ""),
		custom("ScaledObject", "office", `scaleTargetRef: {name: office}, triggers: [{type: cron, metadata: {start: 0 6 * * *, end: 0 18 * * *, timezone: UTC, desiredReplicas: "5"}}]`))
	g.Expect(plan.CheckSchedule(p)).To(Succeed())
	g.Expect(lo.Map(p.Scalings(plantest.At, plantest.At.Add(24*time.Hour)), func(s plan.Scaling, _ int) string {
		return fmt.Sprint(s.At.UTC().Format("15:04 "), strings.TrimPrefix(s.Workload, "Deployment shop/"), " ", s.Replicas)
	})).To(Equal([]string{"12:00 web 9", "12:00 office 5", "13:30 late 2", "18:00 office 0", "20:00 web 1", "06:00 office 5", "08:00 web 9"}))
	g.Expect(plan.CheckSchedule(planWith(t, plan.Options{Schedule: steps}, deployment("web", "3", "")))).To(MatchError(HaveSuffix(
		`:4: the input has no workload "Deployment shop/late" that can be scaled; valid choices: Deployment shop/web`)))
}

func TestABadScheduleNamesItsLine(t *testing.T) {
	for content, cause := range map[string]string{
		"workload: web": "is not a list of steps",
		"- {workload: web, replica: 1, after: 1h}":                         `:1: unknown field "replica"`,
		"\n- {workload: web, replicas: -1, after: 1h}":                     `:2: replicas is "-1"`,
		"- {workload: web, replicas: 1}":                                   "either a schedule or an after",
		"- {workload: web, replicas: 1, after: 1d}":                        `after is "1d"`,
		"- {workload: web, replicas: 1, schedule: noon}":                   `the schedule "noon"`,
		"- {workload: web, replicas: 1, schedule: '@daily', timeZone: Oz}": "Oz",
		"- {workload: [web]}":                                              "with a single value",
	} {
		NewWithT(t).Expect(plan.ReadSchedule(fileWith(t, content))).Error().To(MatchError(ContainSubstring(cause)))
	}
}
