package check

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

var (
	noLimits         = newRule("no-limits", Note, "limits/cpu-caps-pool")
	duplicateObject  = newRule("duplicate-object", Note, "")
	unsetPlaceholder = newRule("unset-placeholder", Note, "")

	_ = register(analyzer{order: 40, run: eachObject(missingLimits)})
	_ = register(analyzer{order: 70, run: duplicates})
	_ = register(analyzer{order: 110, run: unsetPlaceholders})
)

func unsetPlaceholders(p *pass) {
	for _, unset := range p.placeholders {
		p.report(unsetPlaceholder.at(unset.Position, "", details{
			fmt.Sprintf("%s is not set, so the placeholder value %q is used", unset.Name, unset.Value),
			"what depends on its real value is not checked",
			fmt.Sprintf("pass --set %s=VALUE", unset.Name),
		}))
	}
}

func missingLimits(_ *pass, s *subject) []Finding {
	pool, isPool := s.Typed.(*karpv1.NodePool)
	// A static NodePool is limited by its replicas.
	if !isPool || len(pool.Spec.Limits) > 0 || pool.Spec.Replicas != nil {
		return nil
	}
	return []Finding{noLimits.on(s.Object, "spec.limits", details{
		"it sets no limits",
		"it grows for as long as pods are pending",
		"set spec.limits, such as cpu and memory",
	})}
}

func duplicates(p *pass) {
	for _, s := range p.subjects {
		if s.replaces != nil {
			p.report(duplicateObject.on(s.Object, "metadata.name", details{
				fmt.Sprintf("it is also defined at %s", s.replaces.Position),
				"both are validated, but only the later one counts in what concerns other objects",
				"check each cluster's files by themselves",
			}))
		}
	}
}

// identity is the same for two manifests of one object.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func (s *subject) identity() identity {
	return identity{s.Kind.GroupKind(), cmp.Or(s.Namespace(), metav1.NamespaceDefault), s.Field("metadata.name").Text}
}

// lastCopies returns the objects that a cluster would be left with, and links each to the one that it replaces.
func lastCopies(subjects []*subject) (latest []*subject) {
	index := map[identity]int{}
	for _, s := range subjects {
		id := s.identity()
		if s.Unserved != nil {
			continue
		}
		if i, seen := index[id]; seen && id.name != "" {
			s.replaces, latest[i] = latest[i], s
			continue
		}
		index[id], latest = len(latest), append(latest, s)
	}
	return latest
}
