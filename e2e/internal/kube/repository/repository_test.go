package repository

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

const (
	pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
	app = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: first
          image: a
        - name: second
          image: b
`
	pool = "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: pool}\nspec:\n  weight: 1\n"
)

func write(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		NewWithT(t).Expect(errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o444))).To(Succeed())
	}
}

func from(paths ...string) Source {
	return Source{Paths: paths, Kubernetes: "v1.37.2", Wanted: func(o manifest.Object) bool { return !o.Kind.Empty() }}
}

func read(t *testing.T, source Source) Input {
	t.Helper()
	input, err := Read(source)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return input
}

func filesOf(input Input) []string {
	return lo.Map(input.Objects, func(o manifest.Object, _ int) string { return o.File })
}

func TestFolders(t *testing.T) {
	g := NewWithT(t)
	write(t, map[string]string{
		"in/a.yaml": pod, "in/deep/b.JSON": `{"apiVersion": "v1", "kind": "Pod"}`, "in/empty.yml": "", "in/notes.txt": ":", "in/.git/c.yaml": ":",
		"out/d.yaml": pod, "none/e.txt": pod, "broken.json": "{\n\"a\": 1\n\"b\": 2}",
	})
	g.Expect(errors.Join(os.Symlink("../out/d.yaml", "in/link.yaml"), os.Symlink(".", "in/loop"), os.Symlink("in", "alias"), syscall.Mkfifo("in/pipe.yaml", 0o644))).To(Succeed())
	input := read(t, from("in", "./in/a.yaml", "alias", "none/e.txt"))
	g.Expect(filesOf(input)).To(Equal([]string{"in/deep/b.JSON", "in/link.yaml", "./in/a.yaml", "none/e.txt"}))
	g.Expect(input.LeftOut).To(ContainElements(HaveField("File", "in/loop"), HaveField("File", "in/pipe.yaml")))
	g.Expect(Read(from("missing"))).Error().To(MatchError("missing: no such file or directory"))
	g.Expect(Read(from("broken.json"))).Error().To(MatchError(HavePrefix("broken.json:3: this is not valid JSON")))
}

func TestAFileInAFolderStopsNothingElse(t *testing.T) {
	write(t, map[string]string{
		"good.yaml": pod, "broken.yaml": pod + " a: b: c", "latin.yaml": pod + "spec: caf\xe9", "headless.yaml": "kind: NodePool\nspec: {nodeClassRef: {}}",
		"tsconfig.json": `{"kind": 1, /* a */}`, "other.yaml": "apiVersion: example.com/v1\nkind: A\n a: b: c", "play.yaml": pod + "spec: {{ spec }}",
		"pool.yaml": pool + "  %{ if a }\n", "pool.yaml.tpl": pool, "main.tf": `apiVersion = "karpenter.sh/v1"` + "\n" + `kind = "NodePool"`, "README.md": pool,
		"node_modules/a/b.yaml": pod + " a: b: c",
	})
	input, g := read(t, from(".")), NewWithT(t)
	g.Expect(filesOf(input)).To(ConsistOf("good.yaml"))
	g.Expect(input.Broken).To(ConsistOf(HaveField("File", "broken.yaml"), HaveField("File", "latin.yaml"), HaveField("File", "headless.yaml")))
	g.Expect(input.NotChecked).To(ConsistOf(HaveField("File", "pool.yaml"), HaveField("File", "pool.yaml.tpl"), HaveField("File", "main.tf")))
	g.Expect(input.LeftOut).To(And(HaveLen(4), HaveEach(HaveField("Routine", true))))
}

func TestWhatGitIgnoresIsLeftOutUnlessItIsAskedFor(t *testing.T) {
	write(t, map[string]string{
		".git/HEAD": "", ".gitignore": "\uFEFFbuild/\r\n*.local.yaml\r\n", "k8s/.gitignore": "!kept.local.yaml",
		"k8s/a.yaml": pod, "k8s/a.local.yaml": pod, "k8s/kept.local.yaml": pod, "k8s/old/b.yaml": pod, "build/out/c.yaml": pod,
	})
	g, source := NewWithT(t), from("k8s")
	source.Exclude = []Patterns{{".", []string{"./k8s/old"}}}
	g.Expect(filesOf(read(t, source))).To(ConsistOf("k8s/a.yaml", "k8s/kept.local.yaml"))
	g.Expect(filesOf(read(t, from(".")))).To(HaveLen(3))
	g.Expect(filesOf(read(t, from("build/out")))).To(ConsistOf("build/out/c.yaml"))
}

func TestAnOverlaysFieldsPointAtTheirSources(t *testing.T) {
	write(t, map[string]string{
		"base/kustomization.yaml": "resources: [app.yaml, pool.yaml]", "base/app.yaml": app, "base/pool.yaml": "# a\n" + pool,
		"part/kustomization.yaml": "kind: Component\nreplicas: [{name: app, count: 4}]",
		"prod/kustomization.yaml": `bases: [../base]
components: [../part]
namePrefix: prod-
commonLabels: {env: "${ENV}"}
patchesStrategicMerge: [image.yaml]
patches:
  - target: {kind: NodePool}
    patch: |
      - {op: add, path: /metadata/annotations, value: {a: b}}
      - op: replace
        path: /spec/weight
        value: 7
secretGenerator: [{name: a, envs: [missing.env]}]`,
		"prod/image.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: app}\nspec:\n  template:\n    spec:\n      containers:\n        - name: second\n          image: c",
	})
	for _, path := range []string{".", "prod", "prod/kustomization.yaml"} {
		g, source := NewWithT(t), from(path)
		source.Values = map[string]string{"ENV": "live"}
		input := read(t, source)
		g.Expect([]int{len(input.Objects), len(input.Broken), len(input.NotChecked)}).To(Equal([]int{2, 0, 0}), path)
		deployment, nodePool := input.Objects[0], input.Objects[1]
		said := func(o manifest.Object, path string) string {
			return fmt.Sprint(o.Text(path), " ", o.Field(path).Position)
		}
		g.Expect([]string{
			said(deployment, "metadata.name"), said(deployment, "spec.replicas"), said(deployment, "spec.template.spec.containers[0].image"),
			said(deployment, "spec.template.spec.containers[1].image"), said(nodePool, "spec.weight"), said(nodePool, "metadata.labels.env"),
		}).To(Equal([]string{"prod-app base/app.yaml:4", "4 base/app.yaml:6", "c prod/image.yaml:9", "a base/app.yaml:11", "7 prod/kustomization.yaml:12", "live base/pool.yaml:4"}))
		g.Expect(input.Objects).To(HaveEach(HaveField("Cluster", "prod")))
		g.Expect(string(deployment.JSON())).NotTo(ContainSubstring("plumbline"))
	}
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	write(t, map[string]string{"pool.yaml": pool, "t.yaml": "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: '" + server.URL + "/t'}",
		"kustomization.yaml": strings.ReplaceAll(`resources: [pool.yaml, URL/a.yaml, "URL/org/repo//dir?ref=main"]
components: [URL/c]
patches: [{path: URL/p}, {patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: remote}}"}, {patch: "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: pool}, spec: {weight: 2}}"}]
transformers: [t.yaml, URL/t]
replacements: [{path: URL/r}]
configurations: [URL/c]
crds: [URL/crd]
openapi: {path: URL/o}
helmCharts: [{name: a, repo: URL}]
configMapGenerator: [{name: a, files: [URL/f], envs: [URL/e]}]`, "URL", server.URL)})
	input, g := read(t, from(".")), NewWithT(t)
	g.Expect(input.Objects).To(HaveLen(1))
	g.Expect(input.Objects[0].Text("spec.weight")).To(Equal("2"))
	g.Expect(input.Broken).To(BeEmpty())
	g.Expect(input.NotChecked).NotTo(BeEmpty())
}

func TestAnOverlayThatCannotBeBuiltSaysWhyAndQuotesNothing(t *testing.T) {
	for kustomization, want := range map[string]string{
		"resources: [pool.yaml, missing.yaml]": "there is no file missing.yaml",
		"resources:\n\t- pool.yaml":            "indent with spaces",
		"resources: [pool.yaml, .]":            "includes it in turn",
		"resources: [pool.yaml]\npatches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2}}'}]": "a patch names no resource",
		"resources: [pool.yaml]\npatches: [{patch: '[{op: remove, path: /spec/hunter2}]', target: {kind: NodePool}}]":                 "a path that the resource lacks",
	} {
		t.Run(want, func(t *testing.T) {
			write(t, map[string]string{"pool.yaml": pool, "kustomization.yaml": kustomization})
			NewWithT(t).Expect(read(t, from(".")).Broken).To(ConsistOf(MatchError(And(ContainSubstring(want), Not(ContainSubstring("hunter2"))))))
		})
	}
}

func TestALargeOverlayIsRenderedLikeASmallOne(t *testing.T) {
	const apps = 3 * batchSize
	var all strings.Builder
	for i := range apps {
		fmt.Fprintf(&all, "%s---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: of%d}, spec: {scaleTargetRef: {kind: Deployment, name: app%[2]d}}}\n---\n",
			strings.Replace(app, "name: app", fmt.Sprint("name: app", i), 1), i)
	}
	write(t, map[string]string{"all.yaml": all.String(), "kustomization.yaml": `{resources: [all.yaml], namePrefix: p-, replicas: [{name: app8, count: 8}],
  patches: [{patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app7}, spec: {replicas: 7}}"}]}`})
	objects, g := read(t, from(".")).Objects, NewWithT(t)
	g.Expect(lo.CountValuesBy(objects, func(o manifest.Object) string {
		return o.Text("spec.replicas") + strings.TrimRight(o.Text("spec.scaleTargetRef.name"), "0123456789")
	})).To(Equal(map[string]int{"1": apps - 2, "7": 1, "8": 1, "p-app": apps}))
}

func TestAChartIsRenderedWithItsOwnValuesOrListed(t *testing.T) {
	const chart = "{apiVersion: v2, name: c, version: 1.0.0}"
	write(t, map[string]string{
		"a/Chart.yaml": chart, "a/values.yaml": "weights: [1, 2]", "a/templates/_helpers.tpl": `{{ define "name" }}pool{{ end }}`,
		"a/templates/pools.yaml": "{{- range .Values.weights }}\n---\napiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata:\n  name: {{ include \"name\" . }}{{ . }}\nspec:\n  weight: {{ . }}\n{{- end }}",
		"b/Chart.yaml":           chart, "b/templates/pool.yaml": pool + `  replicas: {{ required "it is needed" .Values.n }}`,
		"c/Chart.yaml": chart, "c/templates/pool.yaml": "{{ if .Values.on }}\n" + pool + "{{ end }}",
	})
	input, g := read(t, from(".")), NewWithT(t)
	g.Expect(lo.Map(input.Objects, func(o manifest.Object, _ int) string {
		return fmt.Sprint(o.Name(), " ", o.Field("spec.weight").Position)
	})).
		To(Equal([]string{"pool1 a/templates/pools.yaml:8", "pool2 a/templates/pools.yaml:8"}))
	g.Expect(input.NotChecked).To(ConsistOf(HaveField("Position", manifest.Position{File: "b/templates/pool.yaml", Line: 6}), HaveField("File", "c/templates/pool.yaml")))
}
