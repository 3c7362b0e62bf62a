package site

import (
	"context"
	"io"

	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
)

// Existing is the user's own cluster.
type Existing struct{ Plan *existing.Plan }

func (e *Existing) survey(ctx context.Context, facts *Facts, _ io.Writer) error {
	p := e.Plan
	err := p.Survey(ctx)
	// Karpenter's disruption loop is cluster-wide and serial, so two specs never share it.
	*facts = Facts{
		Cluster: TypeExisting, Provider: p.Provider, Karpenter: p.Karpenter, Kubernetes: p.Kubernetes,
		Lacks: p.Lacks, Clusters: 1, WaitLimit: p.WaitLimit,
	}
	return err
}

func (*Existing) build(context.Context, *Facts, io.Writer) error { return nil }

func (e *Existing) open(ctx context.Context, _ string, _ start) (Cluster, error) {
	cluster, err := e.Plan.Open(ctx)
	if err != nil {
		return nil, err
	}
	return cluster, nil
}

func (e *Existing) tidyUp(ctx context.Context) error { return e.Plan.TidyUp(ctx) }
