package release

import (
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ProviderReasons stands for the reasons that a provider or its NodeClass supplies.
	ProviderReasons = "*"
	// Awaiting is the reason with which any condition may be Unknown.
	Awaiting = "AwaitingReconciliation"
)

// Condition is a condition of one of Karpenter's kinds, with a status.
type Condition struct {
	Kind, Type string
	Status     metav1.ConditionStatus
}

// reasonSet has some reasons that a condition may have.
type reasonSet struct {
	condition Condition
	reasons   []string
}

func onPool(condition string, reasons ...string) reasonSet { return on("NodePool", condition, reasons) }
func onClaim(condition string, reasons ...string) reasonSet {
	return on("NodeClaim", condition, reasons)
}

func on(kind, condition string, reasons []string) reasonSet {
	conditionType, status, _ := strings.Cut(condition, "=")
	return reasonSet{Condition{kind, conditionType, metav1.ConditionStatus(status)}, reasons}
}

// Conditions returns the reasons that a release gives for each condition.
func Conditions(version string) map[Condition][]string {
	known := map[Condition][]string{}
	for _, m := range changesUpTo(version) {
		for _, added := range m.reasons {
			known[added.condition] = append(known[added.condition], added.reasons...)
		}
		for _, dropped := range m.droppedReasons {
			known[dropped.condition] = lo.Without(known[dropped.condition], dropped.reasons...)
		}
	}
	return known
}
