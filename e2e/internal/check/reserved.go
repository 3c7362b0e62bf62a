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

var (
	onDemandSkipsReserved = newRule("on-demand-selector-skips-reserved", Warning, "reserved/on-demand-selector-skips")

	_ = register(analyzer{order: 100, run: skippedReservations})
)

func skippedReservations(p *pass) {
	if !release.ReservedCapacity.Releases().Has(p.karpenter) {
		return
	}
	reserving := map[string]bool{}
	for _, s := range p.latest {
		if s.Kind.GroupKind() == ec2NodeClass {
			reserving[s.Name()] = s.Field("spec.capacityReservationSelectorTerms").Len > 0
		}
	}
	pools := lo.Filter(p.pools, func(pool *pool, _ int) bool {
		// A NodePool that does not name reserved capacity allows it too, but means to use it only if its NodeClass selects some.
		types := pool.Offers(karpv1.CapacityTypeLabelKey)
		return pool.certain && types.Has(karpv1.CapacityTypeReserved) &&
			(types.Operator() == corev1.NodeSelectorOpIn || pool.node.NodeClassRef != nil && reserving[pool.node.NodeClassRef.Name])
	})
	for _, w := range p.workloads {
		if len(pools) == 0 || !w.getsNodes() {
			continue
		}
		path := w.podPath + "spec.nodeSelector." + karpv1.CapacityTypeLabelKey
		if !w.Field(path).Given {
			path = w.podPath + requiredAffinityPath
		}
		if !w.isKnownValid(path) || !lo.EveryBy(w.pod().Demands, requiresOnDemand) {
			continue
		}
		if pool, found := lo.Find(pools, func(pool *pool) bool { return pool.CanRun(w.pod()) }); found {
			p.report(onDemandSkipsReserved.on(w.Object, path, details{
				fmt.Sprintf("it requires on-demand capacity, although %s (%s) also allows reserved", pool.Object, pool.Position),
				"its pods get on-demand nodes, while the reservation is paid for and stays unused",
				"use a node affinity of karpenter.sh/capacity-type In [reserved, on-demand], or NotIn [spot]",
			}))
		}
	}
}

func requiresOnDemand(d placement.Demand) bool {
	return slices.ContainsFunc(d, func(r *scheduling.Requirement) bool {
		return r.Key == karpv1.CapacityTypeLabelKey && r.Has(karpv1.CapacityTypeOnDemand) && !r.Has(karpv1.CapacityTypeReserved) && !r.Has(karpv1.CapacityTypeSpot)
	})
}
