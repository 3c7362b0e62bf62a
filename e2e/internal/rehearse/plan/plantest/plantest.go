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

// Timing is that of every plan.
var Timing = plan.Timing{Boot: time.Minute, Taints: 30 * time.Second, Ready: 15 * time.Second, Job: 5 * time.Minute, Attach: 10 * time.Second}

// Plan is [PlanWith] for the virtual clock.
func Plan(ctx context.Context, p provider.Provider, documents ...string) (*plan.Plan, error) {
	return PlanWith(ctx, plan.Options{Provider: p}, documents...)
}

// PlanWith fills in the moment and the timing.
func PlanWith(ctx context.Context, options plan.Options, documents ...string) (*plan.Plan, error) {
	input, items, err := Read(ctx, documents...)
	if err != nil {
		return nil, err
	}
	options.At, options.Timing = At, Timing
	return plan.New(input, items, options)
}

// Read takes the real CRDs of the default releases, which the first run downloads. The file is called stdin.
func Read(ctx context.Context, documents ...string) (repository.Input, []check.Item, error) {
	input, err := check.Read(repository.Source{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))})
	if err != nil {
		return input, nil, err
	}
	report, err := check.Judge(ctx, input, check.Options{
		Karpenter: provider.ControllerOf(providers.Default(), release.DefaultKarpenter), Kubernetes: release.DefaultKubernetes, Now: At, Nodes: 1, Progress: io.Discard,
	})
	return input, report.Items(), err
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
