package cmd

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/check"
)

func writeManifests(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"warning.yaml":  "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {maxUnavailable: ${N}, selector: {}}}",
		"error.yaml":    "{apiVersion: batch/v1beta1, kind: CronJob}",
		"template.yaml": "kind: Pod\n{{- end }}",
		"values.yaml":   "replicaCount: 1",
		"other.yaml":    "{apiVersion: example.com/v1, kind: Widget}",
	} {
		NewWithT(t).Expect(os.WriteFile(name, []byte(content), 0o644)).To(Succeed())
	}
}

func TestCheckExitCodes(t *testing.T) {
	writeManifests(t)
	for line, want := range map[string]struct {
		code           int
		stdout, stderr string
	}{
		"check -f warning.yaml --set N=0":         {exitOK, "warning.yaml:1: warning pdb-never-allows", ""},
		"check -f warning.yaml --set N=1":         {exitOK, "0 errors, 0 warnings, 0 notes", ""},
		"check -f warning.yaml error.yaml":        {exitFailed, "2 objects against Karpenter v1.15.2 and Kubernetes v1.37.2: 1 error, 0 warnings, 1 note", ""},
		"check -f error.yaml --format json":       {exitFailed, `"id": "removed-api"`, ""},
		"check -f error.yaml --kubernetes 1.38.0": {exitFailed, "notice: this Kubernetes is newer", ""},
		"check -f .":                                                      {exitFailed, "left out: 2 other files and 1 object of other kinds", ""},
		"check -f . --exclude e*.yaml -v":                                 {exitOK, "template.yaml: left out: it is a template", ""},
		"check -f template.yaml":                                          {exitBadInput, "", "template.yaml:2: unrendered-template: this is a template"},
		"check -f other.yaml":                                             {exitBadInput, "Widget: no schema for its kind", "there is no Kubernetes object in other.yaml that can be checked"},
		"check -f warning.yaml --set N=0 --fail-on warning":               {exitFailed, "1 warning", ""},
		"check -f warning.yaml --fail-on warning":                         {exitOK, "1 note", ""},
		"check -f warning.yaml --fail-on note --format github":            {exitFailed, "::notice file=warning.yaml,line=1", ""},
		"check --values values.yaml":                                      {exitOK, "values.yaml:1: warning unknown-setting", ""},
		"check --values values.yaml --karpenter 1.14.4 --kubernetes 1.29": {exitOK, "Karpenter v1.14.3, the AWS provider v1.14.4 and Kubernetes v1.29.0", ""},
		"check -f warning.yaml --from 0.36":                               {exitOK, "Steps from v0.36.0 to v1.15.2", ""},
		"check -f warning.yaml --from 0.35":                               {exitBadInput, "", "too old"},
		"check -f warning.yaml --from 1.15 --karpenter 1.14":              {exitBadInput, "", "is newer than"},
		"check -f warning.yaml --kubernetes 1.28":                         {exitBadInput, "", "valid choices: 1.29 to 1.37"},
		"check -f template.yaml --format json":                            {exitBadInput, `"id": "unrendered-template"`, "render it first"},
		"check -f values.yaml":                                            {exitBadInput, "not a Kubernetes object", "there is no Kubernetes object in values.yaml"},
		"check -f warning.yaml --timezone Asia/Seoul":                     {exitOK, "1 note", ""},
	} {
		t.Run(line, func(t *testing.T) {
			code, stdout, stderr := plumbline(t, line)
			g := NewWithT(t)
			g.Expect(code).To(Equal(want.code), "%s: %s", line, stderr)
			g.Expect(stdout).To(ContainSubstring(want.stdout), line)
			g.Expect(stdout == "").To(Equal(want.stdout == ""), line)
			g.Expect(stderr).To(ContainSubstring(want.stderr), line)
		})
	}
}

func TestCheckNeedsGoOnlyOnce(t *testing.T) {
	g, path := NewWithT(t), os.Getenv("PATH")
	writeManifests(t)
	t.Setenv(build.CacheVariable, t.TempDir())
	t.Setenv("PATH", t.TempDir())
	code, _, stderr := plumbline(t, "check -f warning.yaml")
	g.Expect(code).To(Equal(exitBroken))
	g.Expect(stderr).To(ContainSubstring("the CRDs of sigs.k8s.io/karpenter@v1.15.2 are not cached, and fetching them takes Go and a module proxy"))

	t.Setenv("PATH", path)
	code, _, stderr = plumbline(t, "check -f warning.yaml")
	g.Expect(code).To(Equal(exitOK), stderr)
	g.Expect(build.Contents()).To(ConsistOf(And(HaveField("Name", HavePrefix("crds-")), HaveField("Current", true))))

	t.Setenv("PATH", t.TempDir())
	code, _, stderr = plumbline(t, "check -f warning.yaml")
	g.Expect(code).To(Equal(exitOK))
	g.Expect(stderr).To(BeEmpty())
}

func TestCheckReadsACheckoutsCRDs(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"tree/go.mod": "module sigs.k8s.io/karpenter", "tree/kwok/main.go": "", "tree/kwok/apis/crds/README": "",
		"tree/pkg/apis/crds/a.yaml": `spec: {group: karpenter.sh, names: {kind: Widget}, versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object,
  properties: {spec: {type: integer, x-kubernetes-validations: [{rule: self > 1, message: too small}]}}}}}]}`,
		"widget.yaml": "{apiVersion: karpenter.sh/v1, kind: Widget, metadata: {name: a}, spec: 1}",
	} {
		g.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(name, []byte(content), 0o644)).To(Succeed())
	}
	code, stdout, stderr := plumbline(t, "check -f widget.yaml --karpenter ./tree")
	g.Expect(code).To(Equal(exitFailed), stderr)
	g.Expect(stdout).To(ContainSubstring("spec: Invalid value: 1: too small"))
}

func TestCheckCanBeInterruptedWhileItWaitsForInput(t *testing.T) {
	silent, writer := io.Pipe()
	defer writer.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	var options check.Options
	options.Source.Paths, options.Source.Stdin = []string{"-"}, silent
	NewWithT(t).Expect(untilInterrupted(ctx, func() (check.Report, error) { return check.Run(ctx, options) })).Error().To(MatchError("interrupted"))
}
