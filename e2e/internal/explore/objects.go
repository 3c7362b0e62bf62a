package explore

import (
	"strconv"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/fixtures"
)

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func (p Pool) object(class *karpv1.NodeClassReference) *karpv1.NodePool {
	options := []fixtures.PoolOption{fixtures.InstanceTypes(p.InstanceTypes...), fixtures.CapacityTypes(p.CapacityTypes...), fixtures.NeverConsolidate()}
	for _, budget := range p.Budgets {
		options = append(options, fixtures.Budget(budget.Nodes, lo.Compact([]karpv1.DisruptionReason{budget.Reason})...))
	}
	if p.Policy != "" {
		options = append(options, fixtures.ConsolidationPolicy(p.Policy), fixtures.ConsolidateAfter(seconds(p.ConsolidateAfterSeconds)))
	}
	if p.ExpireAfterSeconds > 0 {
		options = append(options, fixtures.ExpireAfter(seconds(p.ExpireAfterSeconds)))
	}
	if p.GraceSeconds > 0 {
		options = append(options, fixtures.TerminationGracePeriod(seconds(p.GraceSeconds)))
	}
	pool := fixtures.NodePool(p.Name, options...)
	pool.Spec.Template.Spec.NodeClassRef = class
	return pool
}

// objects returns the Deployment, after any PDB.
func (w Workload) objects() []client.Object {
	options := []fixtures.PodOption{fixtures.CPU(strconv.Itoa(w.MilliCPU) + "m"), fixtures.GracePeriod(seconds(w.GraceSeconds))}
	if w.Pool != "" {
		options = append(options, fixtures.Selecting(karpv1.NodePoolLabelKey, w.Pool))
	}
	if w.OnePerNode {
		options = append(options, fixtures.OnePerNode())
	}
	if w.ReadyAfterSeconds > 0 {
		options = append(options, fixtures.ReadyAfter(seconds(w.ReadyAfterSeconds)))
	}
	deployment := fixtures.Replicated(w.Name, int32(w.Replicas), options...)
	switch {
	case w.MinAvailable != "":
		return []client.Object{fixtures.PDB(deployment, fixtures.MinAvailable(w.MinAvailable)), deployment}
	case w.MaxUnavailable != "":
		return []client.Object{fixtures.PDB(deployment, fixtures.MaxUnavailable(w.MaxUnavailable)), deployment}
	}
	return []client.Object{deployment}
}
