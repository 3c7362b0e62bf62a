package plan_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan/plantest"
	"github.com/plumbline/plumbline/kwok/stages"
)

var (
	pool       = plantest.Pool
	deployment = plantest.Deployment
)

func planOn(t *testing.T, on provider.Provider, documents ...string) *plan.Plan {
	t.Helper()
	p, err := plantest.Plan(t.Context(), on, documents...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return p
}

func planOf(t *testing.T, documents ...string) *plan.Plan {
	t.Helper()
	return planOn(t, providers.Named("aws"), documents...)
}

func planWith(t *testing.T, options plan.Options, documents ...string) *plan.Plan {
	t.Helper()
	options.Provider = providers.Named("aws")
	p, err := plantest.PlanWith(t.Context(), options, documents...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return p
}

func as[T any](t *testing.T, object plan.Object) (typed T) {
	t.Helper()
	NewWithT(t).Expect(json.Unmarshal(object.JSON, &typed)).To(Succeed())
	return typed
}

func said(notes []plan.Note) []string {
	return lo.Map(notes, func(n plan.Note, _ int) string { return n.Object + ": " + n.Text })
}

func TestNothingOfAUsersThatRunsOrIsSecretIsApplied(t *testing.T) {
	g := NewWithT(t)
	p := planOf(t, pool("general", "", ""), class("userData: hunter2"),
		`{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {key: hunter2}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {key: hunter2}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: bare, annotations: {applied: hunter2, karpenter.sh/do-not-disrupt: "true"}}, spec: {containers: [{name: a, image: hunter2}]}}`,
		deployment("web", "2", `initContainers: [{name: init, image: hunter2, args: [hunter2]}], imagePullSecrets: [{name: hunter2}], volumes: [{name: v, secret: {secretName: hunter2}}],
  containers: [{name: app, image: hunter2, command: [hunter2], env: [{name: A, value: hunter2}], resources: {requests: {cpu: 2}}}]`))
	stock := stockOf(t, p)
	applied := slices.Concat(p.Foundations, stock.Classes, []plan.Object{p.Pools[0].Object}, lo.Map(p.Workloads, func(w *plan.Workload, _ int) plan.Object { return w.Object }))
	for _, object := range applied {
		g.Expect(string(object.JSON)).NotTo(ContainSubstring("hunter2"))
	}
	g.Expect(said(slices.Concat(p.Substitutions, p.LeftOut))).NotTo(ContainElement(ContainSubstring("hunter2")))
	g.Expect(said(p.LeftOut)).To(ConsistOf(HavePrefix("Secret token"), HavePrefix("ConfigMap config")))
	g.Expect(as[appsv1.Deployment](t, p.Workloads[0].Object).Spec.Template.Spec.Containers).To(ConsistOf(And(
		HaveField("Image", stages.Image), HaveField("Resources.Requests", HaveKey(corev1.ResourceCPU)))))
	g.Expect(as[corev1.Pod](t, p.Workloads[1].Object).Annotations).To(HaveKey(karpv1.DoNotDisruptAnnotationKey))
}

func TestAnExportLosesWhatTheServerOwns(t *testing.T) {
	g := NewWithT(t)
	p := planOf(t, strings.Replace(pool("general", "", ""), "metadata: {", `status: {resources: {cpu: "8"}}, metadata: {uid: a, resourceVersion: "5", `, 1),
		`{apiVersion: batch/v1, kind: Job, metadata: {name: sum}, spec: {parallelism: 3, completions: 2, selector: {matchLabels: {controller-uid: b}},
  template: {metadata: {labels: {controller-uid: b, app: sum}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`)
	g.Expect(string(p.Pools[0].JSON)).NotTo(MatchRegexp("status|uid|resourceVersion"))
	g.Expect(said(p.Substitutions)).To(ContainElement(HaveSuffix("that a server owns are dropped")))
	job := as[batchv1.Job](t, p.Workloads[0].Object)
	g.Expect(job.Spec.Selector).To(BeNil())
	g.Expect(job.Spec.Template.Labels).To(Equal(map[string]string{"app": "sum"}))
	g.Expect(p.Pods()).To(Equal(2))
}

func TestEveryObjectIsRunOrListed(t *testing.T) {
	p := planOf(t, pool("general", "", ""), strings.Replace(class(""), "name: default", "name: spare", 1),
		deployment("web", "1", ""), deployment("web", "2", ""), deployment("idle", "0", ""),
		`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop}, spec: {minReplicas: 5, maxReplicas: 9, scaleTargetRef: {kind: Deployment, name: web}}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: over}, spec: {containers: [{name: a, image: a}]}, status: {phase: Succeeded}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None}}`, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}`)
	g := NewWithT(t)
	g.Expect(p.Workloads).To(ConsistOf(And(HaveField("Replicas", 5), HaveField("ScaledDown", 3))))
	g.Expect(p.NotRehearsed).To(BeEmpty())
	g.Expect(said(p.LeftOut)).To(ConsistOf(
		"Widget w: its kind is not simulated", "Service web: its kind is not simulated", "Deployment shop/web: a later manifest defines it again",
		"EC2NodeClass spare: no NodePool that is run names it", "Deployment shop/idle: it has no pods",
		"Pod default/over: it has ended, or is suspended"))
	g.Expect(said(p.Substitutions)).To(ContainElements(HavePrefix("Namespace shop: it is created"), HavePrefix("EC2NodeClass default: a plain EC2NodeClass takes its place")))
}

func TestAPoolThatNoWorkloadFitsGetsOne(t *testing.T) {
	p := planOf(t, pool("general", "", ""), pool("tainted", "taints: [{key: gpu, effect: NoSchedule}]", ""), deployment("web", "2", ""))
	g := NewWithT(t)
	g.Expect(p.Workloads).To(HaveLen(2))
	g.Expect(as[appsv1.Deployment](t, p.Workloads[1].Object).Spec.Template.Spec).To(And(
		HaveField("NodeSelector", HaveKeyWithValue(karpv1.NodePoolLabelKey, "tainted")), HaveField("Tolerations", ConsistOf(HaveField("Key", "gpu")))))
}

func TestOnTheRealClockBudgetsStayAsTheyAreAtThePlansMoment(t *testing.T) {
	for schedule, want := range map[string]int{"0 11 * * tue": 2, "0 11 * * wed": budget.Unlimited, "0 11 * * sat-sun": 0} {
		t.Run(schedule, func(t *testing.T) {
			p := planWith(t, plan.Options{ShortCuts: true}, pool("general", "", fmt.Sprintf(`disruption: {consolidateAfter: 5m, budgets: [{nodes: "2", schedule: %q, duration: 2h}]}`, schedule)))
			applied := as[karpv1.NodePool](t, p.Pools[0].Object).Spec.Disruption
			g := NewWithT(t)
			for hours := range 48 {
				g.Expect(budget.Allowed(applied.Budgets, time.Now().Add(time.Duration(hours)*time.Hour), 10, karpv1.DisruptionReasonDrifted)).To(Equal(want), schedule)
			}
			g.Expect(p.Pools[0].Budgets[0].Written).To(ContainSubstring("schedule %q (stdin:1)", schedule))
			g.Expect(*applied.ConsolidateAfter.Duration).To(Equal(10 * time.Second))
		})
	}
}

func TestTheUsersTimersStay(t *testing.T) {
	g := NewWithT(t)
	p := planOf(t, pool("general", "startupTaints: [{key: cni, effect: NoExecute}]", `disruption: {consolidateAfter: 3h, budgets: [{nodes: "0", schedule: "0 9 * * mon-fri", duration: 8h}]}`),
		deployment("web", "1", "terminationGracePeriodSeconds: 600, containers: [{name: a, image: a, readinessProbe: {initialDelaySeconds: 40, tcpSocket: {port: 80}}}]"))
	g.Expect(as[karpv1.NodePool](t, p.Pools[0].Object).Spec).To(And(
		HaveField("Disruption.ConsolidateAfter.Duration", HaveValue(Equal(3*time.Hour))), HaveField("Template.Spec.StartupTaints", HaveLen(1)),
		HaveField("Disruption.Budgets", ConsistOf(HaveField("Schedule", HaveValue(Equal("0 9 * * mon-fri")))))))
	g.Expect(as[appsv1.Deployment](t, p.Workloads[0].Object).Spec.Template).To(And(
		HaveField("Spec.TerminationGracePeriodSeconds", HaveValue(BeEquivalentTo(600))), HaveField("Annotations", HaveKeyWithValue(stages.ReadyAfterAnnotation, "40s"))))
}

func TestOtherProvidersLabelsAreMappedOrDroppedAndListed(t *testing.T) {
	const (
		autoMode = "nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: a}, "
		azure    = "nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: a}, "
	)
	for _, c := range []struct {
		on                       provider.Provider
		class, key, values, want string
	}{
		{providers.Named("aws"), autoMode, "eks.amazonaws.com/instance-category", "m, r", "karpenter.k8s.aws/instance-category [m r]"},
		{providers.Named("aws"), autoMode, "eks.amazonaws.com/compute-type", "auto", ""},
		{providers.Named("aws"), azure, "karpenter.azure.com/sku-family", "D, A, E", "karpenter.k8s.aws/instance-category [m r]"},
		{providers.Named("aws"), azure, "karpenter.azure.com/sku-name", "Standard_D4ps_v5, Standard_E20s_v5", "node.kubernetes.io/instance-type [m6g.xlarge r6i.8xlarge]"},
		{providers.Named("aws"), "", "topology.kubernetes.io/zone", "eu-west-1c, eu-west-1f", "topology.kubernetes.io/zone [us-east-1c us-east-1a]"},
		{providers.Default(), "", "karpenter.k8s.aws/instance-category", "c, r", "karpenter.kwok.sh/instance-family [c m]"},
		{providers.Default(), "", "karpenter.k8s.aws/instance-generation", `"6"`, ""},
	} {
		t.Run(c.key, func(t *testing.T) {
			p := planOn(t, c.on, pool("general", fmt.Sprintf("%srequirements: [{key: %s, operator: In, values: [%s]}]", c.class, c.key, c.values), ""))
			got := lo.Map(as[karpv1.NodePool](t, p.Pools[0].Object).Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) string {
				return fmt.Sprint(r.Key, " ", r.Values)
			})
			g := NewWithT(t)
			g.Expect(strings.Join(got, ";")).To(Equal(c.want))
			g.Expect(said(p.Substitutions)).To(ContainElement(And(HavePrefix("NodePool general"), ContainSubstring(c.key))))
		})
	}
}

func TestAZoneIsTheSameInPoolsAndPods(t *testing.T) {
	p := planOf(t, pool("general", "requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1b]}]", ""),
		deployment("web", "1", "nodeSelector: {topology.kubernetes.io/zone: eu-west-1b}"))
	g := NewWithT(t)
	g.Expect(p.Workloads).To(HaveLen(1), "it fits the pool, which so needs no placeholder")
	g.Expect(as[appsv1.Deployment](t, p.Workloads[0].Object).Spec.Template.Spec.NodeSelector).To(ConsistOf("us-east-1b"))
}

func TestTooLargeARehearsalIsRefused(t *testing.T) {
	g := NewWithT(t)
	g.Expect(plantest.Plan(t.Context(), providers.Named("aws"), deployment("a", "15000", ""), deployment("b", "5001", ""))).
		Error().To(MatchError("stdin:3: with Deployment shop/b the input has more than the limit of 20000 pods for a rehearsal"))
	g.Expect(plantest.Plan(t.Context(), providers.Named("aws"), pool("static", "", "replicas: 2001"))).Error().To(MatchError(ContainSubstring("limit of 2000 nodes")))
}

func FuzzPlan(f *testing.F) {
	f.Add(pool("general", "expireAfter: ${LIFE}", "disruption: {budgets: [{nodes: '1', schedule: '@daily', duration: 1h}]}"), deployment("web", "${N}", "nodeSelector: {topology.kubernetes.io/zone: ''}"))
	f.Add(class("capacityReservationSelectorTerms: [{id: cr-1}]")+"\n---\n"+pool("general", "", ""), claim("a", "m5.large", "reserved", ""))
	f.Add(pool("general", "requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [Standard_D2s]}]", ""), `{apiVersion: v1, kind: ReplicationController, metadata: {name: a}}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, on := range []provider.Provider{providers.Named("aws"), providers.Default()} {
			p, err := plantest.Plan(t.Context(), on, first, second)
			if err != nil {
				continue
			}
			stock, err := p.Stock(catalogue)
			if err != nil {
				continue
			}
			for _, object := range slices.Concat(p.Foundations, stock.Classes, lo.Map(p.Pools, func(p *plan.Pool, _ int) plan.Object { return p.Object })) {
				NewWithT(t).Expect(json.Valid(object.JSON)).To(BeTrue(), "%s", object.JSON)
			}
			for _, workload := range p.Workloads {
				NewWithT(t).Expect(string(workload.JSON)).To(ContainSubstring(plan.WorkloadAnnotation))
			}
		}
	})
}

func TestThreeZonesStayApartInAnyOrder(t *testing.T) {
	p := planOf(t, pool("general", "requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1d, us-east-1a, us-east-1b]}]", ""))
	NewWithT(t).Expect(lo.Values(p.OwnZones())).To(ConsistOf("us-east-1d", "us-east-1a", "us-east-1b"))
}
