package check

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

func skippedReservations(pools []*pool, subjects []*subject, workloads []*workload, karpenter string) (findings []Finding) {
	if !release.ReservedCapacity.Releases().Has(karpenter) {
		return nil
	}
	reserving := map[string]bool{}
	for _, s := range subjects {
		if s.Kind.GroupKind() == ec2NodeClass {
			reserving[s.Name()] = s.Field("spec.capacityReservationSelectorTerms").Len > 0
		}
	}
	pools = lo.Filter(pools, func(p *pool, _ int) bool {
		// A pool that does not name reserved capacity allows it too, but means to use it only if its class selects some.
		types := p.Offers(karpv1.CapacityTypeLabelKey)
		return types.Has(karpv1.CapacityTypeReserved) &&
			(types.Operator() == corev1.NodeSelectorOpIn || p.node.NodeClassRef != nil && reserving[p.node.NodeClassRef.Name])
	})
	for _, w := range workloads {
		// A daemon gets no node launched for it.
		if len(pools) == 0 || w.Kind.Kind == "DaemonSet" {
			continue
		}
		path := w.podPath + "spec.nodeSelector." + karpv1.CapacityTypeLabelKey
		if !w.Field(path).Given {
			path = w.podPath + "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
		}
		demands := placement.DemandsOf(&w.template.Spec)
		if !w.isSound(path) || !lo.EveryBy(demands, insistsOnOnDemand) {
			continue
		}
		if p, found := lo.Find(pools, func(p *pool) bool { return p.CanRun(&w.template.Spec, demands) }); found {
			findings = append(findings, onDemandSkipsReserved.on(w.Object, path, words{
				fmt.Sprintf("it insists on on-demand capacity, although %s (%s) also allows reserved", p.Object, p.Position),
				"its pods get on-demand nodes, while the reservation is paid for and stays unused",
				"use a node affinity of karpenter.sh/capacity-type In [reserved, on-demand], or NotIn [spot]",
			}))
		}
	}
	return findings
}

func insistsOnOnDemand(d placement.Demand) bool {
	return slices.ContainsFunc(d, func(r *scheduling.Requirement) bool {
		return r.Key == karpv1.CapacityTypeLabelKey && r.Has(karpv1.CapacityTypeOnDemand) && !r.Has(karpv1.CapacityTypeReserved) && !r.Has(karpv1.CapacityTypeSpot)
	})
}
