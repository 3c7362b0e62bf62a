package reconcile

import (
	"fmt"
	"reflect"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// HasOnlyBudget wants a NodePool to have one budget, of this many nodes, for all reasons and at all times.
func HasOnlyBudget(nodes string) Condition {
	return That(fmt.Sprintf("to have the one budget %q", nodes), func(pool *karpv1.NodePool) error {
		if budgets := pool.Spec.Disruption.Budgets; !reflect.DeepEqual(budgets, []karpv1.Budget{{Nodes: nodes}}) {
			return fmt.Errorf("its budgets are %+v", budgets)
		}
		return nil
	})
}
