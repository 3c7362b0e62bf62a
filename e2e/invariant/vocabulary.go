package invariant

import (
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

const (
	ready = "Ready"

	isTrue    = metav1.ConditionTrue
	isFalse   = metav1.ConditionFalse
	isUnknown = metav1.ConditionUnknown
)

// vocabulary has one release's reasons, by kind and type, and then by status.
type vocabulary map[kindAndType]map[metav1.ConditionStatus][]string

type kindAndType struct{ kind, conditionType string }

func vocabularyOf(versions ...string) vocabulary {
	v := vocabulary{}
	for _, version := range versions {
		for condition, reasons := range release.Conditions(version) {
			key := kindAndType{condition.Kind, condition.Type}
			if v[key] == nil {
				v[key] = map[metav1.ConditionStatus][]string{isUnknown: {release.Awaiting}}
			}
			v[key][condition.Status] = lo.Union(v[key][condition.Status], reasons)
		}
	}
	return v
}
