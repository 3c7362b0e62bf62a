package check

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// checkFolder returns a line for each finding, and for all that is named as not checked.
func checkFolder(t *testing.T, files map[string]string, edits ...func(*Options)) (Report, []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		NewWithT(t).Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
		NewWithT(t).Expect(os.WriteFile(name, []byte(content), 0o444)).To(Succeed())
	}
	options := optionsFor("")
	options.Source.Paths = []string{"."}
	for _, edit := range edits {
		edit(&options)
	}
	report := run(t, options)
	return report, append(
		lo.Map(report.Findings, func(f Finding, _ int) string { return strings.TrimSpace(fmt.Sprint(f.Position, " ", f.ID, " ", f.In)) }),
		lo.Map(report.NotChecked, func(o manifest.Omission, _ int) string { return fmt.Sprint(o.Position, " not checked") })...)
}

func poolNamed(name string) string {
	return strings.Replace(poolWith(""), "name: pool", "name: "+name, 1)
}

func appOn(pool string) string { return appWith("", "nodeSelector: {karpenter.sh/nodepool: "+pool+"}") }

func TestEachOverlayIsAClusterOfItsOwn(t *testing.T) {
	_, found := checkFolder(t, map[string]string{
		"base/kustomization.yaml": "resources: [app.yaml]", "base/app.yaml": appOn("batch"),
		"dev/kustomization.yaml": "resources: [../base, pool.yaml]", "dev/pool.yaml": poolNamed("batch"),
		"prod/kustomization.yaml": "resources: [../base, pool.yaml]\nnamespace: shop", "prod/pool.yaml": poolNamed("web"),
		// These may be applied to one cluster.
		"apart/kustomization.yaml": "resources: [app.yaml]", "apart/app.yaml": strings.Replace(appOn("web"), "name: app", "name: other", 1),
	})
	NewWithT(t).Expect(found).To(ConsistOf("base/app.yaml:2 fits-no-pool prod"))
}

func TestFoldersThatDefineTheSameObjectAreClustersOfTheirOwn(t *testing.T) {
	_, found := checkFolder(t, map[string]string{
		"envs/a/app.yaml": appWith("", "") + pdbWith("a", "minAvailable: 1"), "envs/b/app.yaml": strings.Replace(appWith("", ""), "replicas: 2", "replicas: 1", 1),
	})
	NewWithT(t).Expect(found).To(BeEmpty())
}

func TestWhatOverlaysShareIsReportedOnce(t *testing.T) {
	report, found := checkFolder(t, map[string]string{
		"base/kustomization.yaml": "resources: [pool.yaml]", "base/pool.yaml": poolWith("expiresAfter: 1h"),
		"a/kustomization.yaml": "resources: [../base]", "b/kustomization.yaml": "resources: [../base]\ncommonAnnotations: {a: b}",
	})
	g := NewWithT(t)
	g.Expect(found).To(ConsistOf("base/pool.yaml:2 invalid-field a, b"))
	g.Expect(report.Weeks).To(HaveLen(1))
}

func TestNothingIsMissedThatAnUnreadFileMayHold(t *testing.T) {
	for name, test := range map[string]struct{ file, content, want string }{
		"Terraform":     {"main.tf", `manifest = { apiVersion = "karpenter.sh/v1", kind = "NodePool" }`, "main.tf not checked"},
		"a template":    {"more.yaml", "apiVersion: karpenter.sh/v1\nkind: NodePool\n{{- end }}", "more.yaml not checked"},
		"a remote base": {"kustomization.yaml", "resources:\n- pool.yaml\n- app.yaml\n- https://example.invalid/base", "kustomization.yaml:4 not checked"},
		"a broken file": {"more.yaml", "apiVersion: karpenter.sh/v1\nkind: NodePool\n spec: a: b", "more.yaml:3 unreadable-file"},
		"a patch":       {"patch.yaml", "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: {weight: 1}}", "patch.yaml:1 not checked"},
		"none":          {"notes.yaml", "a: b: c", "app.yaml:2 fits-no-pool"},
	} {
		t.Run(name, func(t *testing.T) {
			_, found := checkFolder(t, map[string]string{"pool.yaml": poolNamed("web"), "app.yaml": appOn("batch"), test.file: test.content})
			NewWithT(t).Expect(found).To(ConsistOf(test.want))
		})
	}
}

func TestAChartsEmptyValuesAreNoErrors(t *testing.T) {
	_, found := checkFolder(t, map[string]string{
		"c/Chart.yaml":  "{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: karpenter, alias: k, version: 1.15.0, repository: 'oci://example.invalid/karpenter'}]}",
		"c/values.yaml": "cluster: ''\nk:\n  setings: {}",
		"c/templates/class.yaml": `apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: {{ .Values.cluster }}-nodes
spec:
  role: {{ .Values.cluster }}
  {{- if .Values.more }}
  tags: {a: b}
  {{- end }}
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{id: sg-1}]`,
	})
	NewWithT(t).Expect(found).To(ConsistOf("c/templates/class.yaml:10 ami-latest-drifts", "c/values.yaml:3 unknown-setting"))
}

func TestAChartMayLackOnlyWhatOtherValuesCouldGive(t *testing.T) {
	const start = "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: a}\nspec:\n  limits: {cpu: 1}\n  template:\n    spec:\n      requirements: []\n"
	_, found := checkFolder(t, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "templates/never.yaml": start,
		"templates/maybe.yaml": start + "      {{- with .Values.class }}\n      nodeClassRef: {{ toJson . }}\n      {{- end }}",
	})
	NewWithT(t).Expect(found).To(ConsistOf("templates/never.yaml:7 invalid-field", "templates/maybe.yaml:1 not checked"))
}

func TestAConfigIgnoresWithAReason(t *testing.T) {
	const config = `exclude: [old/]
ignore:
  - {id: pdb-never-allows, file: "a*.yaml", reason: it is a singleton}
  - {id: pdb-never-allows, object: PodDisruptionBudget c, reason: so is this}
  - {id: no-limits, reason: it has been mended}`
	files := map[string]string{ConfigFile: config, "old/d.yaml": pdbWith("d", "maxUnavailable: 0")}
	for _, name := range []string{"a", "b", "c"} {
		files[name+".yaml"] = pdbWith(name, "maxUnavailable: 0")
	}
	report, found := checkFolder(t, files, func(o *Options) { o.Config = lo.Must(ReadConfig(ConfigFile)) })
	g := NewWithT(t)
	g.Expect(found).To(ConsistOf("b.yaml:1 pdb-never-allows"))
	g.Expect(report.Ignored).To(ConsistOf(HaveField("Reason", "it is a singleton"), HaveField("Reason", "so is this")))
	g.Expect(report.Notices).To(ConsistOf(ConfigFile + ":5 ignores no finding of this run"))

	for content, want := range map[string]string{
		"ignore: [{id: no-limits}]": "takes a reason", "ignore: [{id: no-limit, reason: a}]": "the nearest is no-limits", "ignores: []": "only these keys",
		"ignore: no-limits": "must be a list", "ignore: [{id: no-limits, file: [a], reason: a}]": "file must be one string",
	} {
		g.Expect(os.WriteFile("bad.yaml", []byte(content), 0o644)).To(Succeed())
		g.Expect(ReadConfig("bad.yaml")).Error().To(MatchError(And(HavePrefix("bad.yaml:1: "), ContainSubstring(want))))
	}
}

func BenchmarkOverlay(b *testing.B) {
	team := string(lo.Must(os.ReadFile("testdata/team.tmpl")))
	for _, objects := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			dir, g := b.TempDir(), NewWithT(b)
			g.Expect(os.WriteFile(filepath.Join(dir, "all.yaml"), []byte(copiesOf(team, objects)), 0o644)).To(Succeed())
			g.Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("{resources: [all.yaml], commonAnnotations: {env: prod}}"), 0o644)).To(Succeed())
			options := optionsFor("")
			options.Source.Paths = []string{dir}
			for b.Loop() {
				g.Expect(run(b, options).Objects).To(Equal(objects))
			}
		})
	}
}
