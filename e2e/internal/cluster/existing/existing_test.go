package existing

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/fixtures"
)

const (
	kubeconfig = `{current-context: b, clusters: [{name: a, cluster: {server: "https://a.invalid"}}, {name: b, cluster: {server: "https://b.invalid"}}],
  contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b}}]}`
	class = `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, spec: {role: r}, status: {amis: []},
  metadata: {name: mine, uid: u, finalizers: [f], labels: {managed-by: flux}, annotations: {a: b, kubectl.kubernetes.io/last-applied-configuration: x}}}`
	template = `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: mine}, spec: {limits: {cpu: 8, nodes: 50}, template: {spec: {
  taints: [{key: team, effect: NoExecute}],
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}, {key: size, operator: In, values: [small]}]}}}}`
)

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func options(t *testing.T) Options {
	t.Helper()
	both := file(t, "---\n"+class+"\n---\n# nothing\n---\n"+template)
	return Options{Kubeconfig: file(t, kubeconfig), NodeClassFile: both, NodePoolFile: both, PodImage: "pause:3", MaxNodes: 3, WaitLimit: minWaitLimit}
}

func newTestShared(t *testing.T) *shared {
	t.Helper()
	plan, err := options(t).Read()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	plan.Run = "run"
	isolation := (&Cluster{plan: plan}).newShared()
	isolation.namespace = "plumbline-x"
	return isolation
}

func TestAccessHoldsOneContextOfTheNamedFile(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("KUBECONFIG", file(t, kubeconfig))
	g.Expect(ReadAccess(file(t, kubeconfig), "a")).To(WithTransform(func(a Access) []byte { return a }, And(ContainSubstring("a.invalid"), Not(ContainSubstring("b.invalid")))))
	g.Expect(ReadAccess(file(t, kubeconfig), "c")).Error().To(MatchError(HaveSuffix(`no context "c"; valid choices for --context: a, b`)))
	g.Expect(ReadAccess(file(t, ""), "")).Error().To(MatchError(HaveSuffix("--context: none")))
	g.Expect(ReadAccess("", "")).Error().To(MatchError(ContainSubstring("needs --kubeconfig FILE")))
}

func TestBadManifestsAreNamed(t *testing.T) {
	for content, complaint := range map[string]string{
		"":                               "expected one NodePool, found 0",
		template + "\n---\n" + template:  "expected one NodePool, found 2",
		"kind: Nodepool":                 `the kinds of its documents are ["Nodepool"]`,
		"- a list":                       "line 1: it is not a Kubernetes object",
		"a: [":                           "line 1",
		"kind: NodePool\nkind: NodePool": "line 2: this key repeats the one on line 1",
		"{apiVersion: karpenter.sh/v1, kind: NodePool}":               "has no spec",
		strings.Replace(template, "/v1", "/v1beta1", 1):               "valid choices: karpenter.sh/v1",
		strings.Replace(template, "limits", "limit", 1):               `unknown field "spec.limit"`,
		strings.Replace(template, "taints", "Taints", 1):              `unknown field "spec.template.spec.Taints"`,
		strings.Replace(template, "limits", "replicas: 1, limits", 1): "has replicas",
	} {
		t.Run(complaint, func(t *testing.T) {
			o := options(t)
			o.NodePoolFile = file(t, content)
			_, err := o.Read()
			NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("--node-pool "+o.NodePoolFile), ContainSubstring(complaint))))
		})
	}
}

func TestNodeClassKeepsItsShellVariables(t *testing.T) {
	g := NewWithT(t)
	p := Plan{Options: Options{NodeClassFile: file(t, "apiVersion: a/v1\nkind: NodeClass\nspec:\n  role: ${ROLE}\n  userData: echo ${A:-b}\n")}}
	read, err := p.readNodeClass()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(read.Object["spec"])).To(MatchJSON(`{"role": "${ROLE}", "userData": "echo ${A:-b}"}`))
}

func TestClassIsACopyWithANameOfItsOwn(t *testing.T) {
	g, isolation := NewWithT(t), newTestShared(t)
	copied := isolation.NodeClass()
	g.Expect(isolation.Confine(copied)).To(Succeed())
	g.Expect(json.Marshal(copied)).To(MatchJSON(`{"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "spec": {"role": "r"},
		"metadata": {"name": "plumbline-x-default", "labels": {"plumbline.test/run": "run"}, "annotations": {"a": "b"}}}`))
}

func expectConfinedOnce(t *testing.T, isolation *shared, object client.Object) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(isolation.Confine(object)).To(Succeed())
	g.Expect(isolation.Admit(object)).To(Succeed())
	object.SetUID("stored")
	once := object.DeepCopyObject()
	g.Expect(isolation.Confine(object)).To(Succeed())
	g.Expect(object).To(Equal(once), "an edit must not drift a pool or roll a Deployment")
}

func TestPoolLaunchesNothingThatTheTemplateRulesOut(t *testing.T) {
	g, isolation := NewWithT(t), newTestShared(t)
	pool := fixtures.NodePool("pool", fixtures.NodeClass("default"), fixtures.Require("size", "small", "large"), fixtures.Limit(corev1.ResourceCPU, "4"))
	expectConfinedOnce(t, isolation, pool)
	spec := pool.Spec.Template.Spec
	g.Expect([]string{pool.Name, spec.NodeClassRef.Name}).To(Equal([]string{"plumbline-x-pool", "plumbline-x-default"}))
	var requirements []string
	for _, r := range spec.Requirements {
		requirements = append(requirements, fmt.Sprint(path.Base(r.Key), r.Values))
	}
	g.Expect(requirements).To(ConsistOf("os[linux]", "arch[amd64]", "capacity-type[spot]", "size[small large]", "size[small]"))
	g.Expect(spec.Taints).To(ConsistOf(HaveField("Key", "team"), HaveField("Key", RunLabel)))
	g.Expect(json.Marshal(pool.Spec.Limits)).To(MatchJSON(`{"cpu": "4", "nodes": "3"}`))
}

func TestPodsKeepToTheSpecsNodes(t *testing.T) {
	g, isolation := NewWithT(t), newTestShared(t)
	app := fixtures.Deployment("app", fixtures.On(fixtures.NodePool("pool")))
	app.Namespace = isolation.namespace
	expectConfinedOnce(t, isolation, app)
	pod := app.Spec.Template.Spec
	g.Expect(pod.NodeSelector).To(Equal(map[string]string{karpv1.NodePoolLabelKey: "plumbline-x-pool", RunLabel: "run"}))
	g.Expect(pod.Tolerations).To(ConsistOf(HaveField("Key", "team"), HaveField("Key", RunLabel)))
	g.Expect(pod.Containers[0].Image).To(Equal("pause:3"))
}

func TestDemandIsCappedOverAllWorkloadsAndEdits(t *testing.T) {
	g, isolation := NewWithT(t), newTestShared(t)
	app, pod := fixtures.Replicated("app", 2), fixtures.Pod("pod")
	app.Namespace, pod.Namespace = isolation.namespace, isolation.namespace
	expectConfinedOnce(t, isolation, app)
	expectConfinedOnce(t, isolation, pod)
	fixtures.Replicas(3)(app)
	g.Expect(isolation.Admit(app)).To(MatchError(HaveSuffix("it could launch 4 nodes, and --max-nodes is 3")))
}

func TestADeletedPodCountsOnlyIfANodeWasLaunched(t *testing.T) {
	for name, test := range map[string]struct {
		deleted, launched bool
		admits            types.GomegaMatcher
	}{
		"pending":                 {admits: MatchError(cluster.ErrNeedsDedicated)},
		"deleted":                 {deleted: true, admits: Succeed()},
		"deleted, after a launch": {deleted: true, launched: true, admits: MatchError(cluster.ErrNeedsDedicated)},
	} {
		t.Run(name, func(t *testing.T) {
			isolation, recorded := newTestShared(t), historytest.New()
			app, pod := fixtures.Replicated("app", 3), fixtures.Pod("pod")
			app.Namespace, pod.Namespace = isolation.namespace, isolation.namespace
			expectConfinedOnce(t, isolation, pod)
			recorded.Put(pod)
			if test.launched {
				recorded.Put(&karpv1.NodeClaim{ObjectMeta: historytest.Meta("claim")})
			}
			if test.deleted {
				recorded.Remove(pod)
			}
			isolation.forgetDeclined(recorded.History)
			NewWithT(t).Expect(isolation.Admit(app)).To(test.admits)
		})
	}
}

func TestEventsInAnotherEtcdAreNoticed(t *testing.T) {
	for eventsVersion, want := range map[int]bool{100: false, 7: true, 9000: true} {
		t.Run(fmt.Sprint("events at version ", eventsVersion), func(t *testing.T) {
			g := NewWithT(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				kind, version := "NamespaceList", 100
				if path.Base(r.URL.Path) == "events" {
					kind, version = "EventList", eventsVersion
				}
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"apiVersion": "v1", "kind": %q, "metadata": {"resourceVersion": "%d"}}`, kind, version)
			}))
			t.Cleanup(server.Close)
			mapper := meta.NewDefaultRESTMapper(nil)
			mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
			mapper.Add(corev1.SchemeGroupVersion.WithKind("Event"), meta.RESTScopeNamespace)
			api, err := client.New(&rest.Config{Host: server.URL}, client.Options{Mapper: mapper})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(eventsApart(t.Context(), api)).To(Equal(want))
		})
	}
}
