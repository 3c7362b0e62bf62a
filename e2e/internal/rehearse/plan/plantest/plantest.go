// Package plantest plans manifests for tests.
package plantest

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// At is the moment of every plan: noon on a Tuesday.
var At = time.Date(2026, time.December, 29, 12, 0, 0, 0, time.UTC)

// Plan takes the real CRDs of the default releases, which the first run downloads. The file is called stdin.
func Plan(ctx context.Context, p provider.Provider, documents ...string) (*plan.Plan, error) {
	input, err := check.Read(repository.Source{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))})
	if err != nil {
		return nil, err
	}
	report, err := check.Judge(ctx, input, check.Options{
		Karpenter: provider.ControllerOf(providers.Default(), release.DefaultKarpenter), Kubernetes: release.DefaultKubernetes, Now: At, Nodes: 1, Progress: io.Discard,
	})
	if err != nil {
		return nil, err
	}
	return plan.New(input.Input, report.Items(), p, At)
}

// Pool returns a NodePool of the class EC2NodeClass default, with more fields for its template's spec and for its own.
func Pool(name, template, spec string) string {
	if !strings.Contains(template, "nodeClassRef") {
		template = "nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, " + template
	}
	if !strings.Contains(template, "requirements") {
		template = "requirements: [], " + template
	}
	return "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: " + name + "}, spec: {template: {spec: {" + template + "}}, " + spec + "}}"
}

// Deployment returns one in the namespace shop, whose pods have the label app with its name.
func Deployment(name, replicas, pod string) string {
	if !strings.Contains(pod, "containers") {
		pod = "containers: [{name: app, image: app}], " + pod
	}
	labels := "{app: " + name + "}"
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + ", namespace: shop}, spec: {replicas: " + replicas +
		", selector: {matchLabels: " + labels + "}, template: {metadata: {labels: " + labels + "}, spec: {" + pod + "}}}}"
}
