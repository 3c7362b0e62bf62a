package environment

import (
	"context"
	"errors"
	"io"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/doctor"
	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Existing is the user's own cluster.
type Existing struct{ Plan *existing.Plan }

// CheckUpgrade refuses any.
func (*Existing) CheckUpgrade(release.Pair) error {
	return errors.New("plumbline does not upgrade a cluster that is not its own")
}

// CheckVirtualClock refuses it.
func (*Existing) CheckVirtualClock() error { return errors.New("an existing cluster has its own time") }

// CleanUpCommand names the cluster and the run.
func (x *Existing) CleanUpCommand() string { return x.Plan.CleanUpCommand() }

func (x *Existing) probe(ctx context.Context, e *Environment, _ io.Writer) error {
	p := x.Plan
	err := p.Probe(ctx)
	// Karpenter's disruption loop is cluster-wide and serial, so two specs never share it.
	e.Info = Info{
		Cluster: TypeExisting, Provider: p.Provider, Karpenter: p.Karpenter, Kubernetes: p.Kubernetes,
		Shared: true, Described: p.Described, Core: p.Described.Core, Lacks: p.Lacks, Clusters: 1, WaitLimit: p.WaitLimit,
	}
	return err
}

func (*Existing) examine(ctx context.Context, e *Environment) []doctor.Finding {
	if err := e.Probe(ctx, io.Discard); err != nil {
		return []doctor.Finding{doctor.Found(doctor.Missing, "%v", err)}
	}
	findings := []doctor.Finding{doctor.Found(doctor.OK, "Kubernetes %s, with Karpenter %s and the provider %s", e.Kubernetes, e.Karpenter, e.Provider)}
	for _, c := range capability.All() {
		if e.Lacks.Supports(c) {
			findings = append(findings, doctor.Found(doctor.OK, "%s", c))
		} else {
			findings = append(findings, doctor.Found(doctor.Note, "specs that need %s are skipped: %s", c, e.Lacks[c]))
		}
	}
	return findings
}

func (x *Existing) open(ctx context.Context, _ *Environment, _ string, _ []capability.Capability) (cluster.Cluster, error) {
	c, err := x.Plan.Open(ctx)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (*Existing) restartKept(context.Context, *Environment, *clusterdir.Dir, map[string]string) error {
	return errors.New("plumbline does not restart a Karpenter that is not its own")
}

func (*Existing) build(context.Context, *Environment, io.Writer) error { return nil }
func (*Existing) cacheFolders(*Environment) ([]string, error)          { return nil, nil }
func (*Existing) logNames(*Environment) []string                       { return nil }
func (*Existing) kubectl(*Environment) string                          { return "" }
func (x *Existing) cleanUp(ctx context.Context) error                  { return x.Plan.CleanUp(ctx) }
