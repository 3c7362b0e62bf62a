package check

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

func standInNotes(standIns []manifest.Placeholder) (findings []Finding) {
	for _, standIn := range standIns {
		findings = append(findings, unsetPlaceholder.at(standIn.Position, "", words{
			fmt.Sprintf("%s is not set, and %q stands in for it", standIn.Name, standIn.Value),
			"what depends on its real value is not checked",
			fmt.Sprintf("pass --set %s=VALUE", standIn.Name),
		}))
	}
	return findings
}

func missingLimits(s *subject, pool *karpv1.NodePool) []Finding {
	// A static pool keeps to its replicas.
	if len(pool.Spec.Limits) > 0 || pool.Spec.Replicas != nil {
		return nil
	}
	return []Finding{noLimits.on(s.Object, "spec.limits", words{
		"it sets no limits",
		"it grows for as long as pods are pending",
		"set spec.limits, such as cpu and memory",
	})}
}

// identity is the same for two manifests of one object.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func (s *subject) identity() identity {
	return identity{s.Kind.GroupKind(), cmp.Or(s.Namespace(), metav1.NamespaceDefault), s.Field("metadata.name").Text}
}

// lastCopies returns the objects that a cluster would be left with, and a note for each that replaces another.
func lastCopies(subjects []*subject) (latest []*subject, findings []Finding) {
	index := map[identity]int{}
	for _, s := range subjects {
		id := s.identity()
		if s.Unserved != nil {
			continue
		}
		if i, seen := index[id]; seen && id.name != "" {
			findings = append(findings, duplicateObject.on(s.Object, "metadata.name", words{
				fmt.Sprintf("it is also defined at %s", latest[i].Position),
				"both are validated, but only the later one counts in what concerns other objects",
				"check each cluster's files by themselves",
			}))
			latest[i] = s
			continue
		}
		index[id], latest = len(latest), append(latest, s)
	}
	return latest, findings
}
