package check

import (
	"cmp"
	"fmt"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

var (
	noLimits         = newRule("no-limits", Note, "limits/cpu-caps-pool")
	duplicateObject  = newRule("duplicate-object", Note, "")
	unsetPlaceholder = newRule("unset-placeholder", Note, "")

	_ = register(analyzer{order: 40, run: eachObject(missingLimits)})
	_ = register(analyzer{order: 70, run: duplicates})
)

func unsetPlaceholders(placeholders []manifest.Placeholder) (findings []Finding) {
	for _, unset := range placeholders {
		d := details{
			fmt.Sprintf("%s is not set, so the placeholder value %q is used", unset.Name, unset.Value),
			"what depends on its real value is not checked",
			fmt.Sprintf("pass --set %s=VALUE", unset.Name),
		}
		if unset.Value == "" {
			d.message, d.fix = unset.Name+" looks like a placeholder, of a form that --set does not fill", "fill it in first"
		}
		findings = append(findings, unsetPlaceholder.at(unset.Position, "", d))
	}
	return findings
}

func missingLimits(_ *pass, s *subject) []Finding {
	pool, isPool := s.Typed.(*karpv1.NodePool)
	// A static NodePool is limited by its replicas.
	if !isPool || len(pool.Spec.Limits) > 0 || pool.Spec.Replicas != nil || !s.isKnownValid("spec.limits") {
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
		// Folders often repeat such an object as their Namespace.
		if s.replaces != nil && (s.Has("spec") || filepath.Dir(s.File) == filepath.Dir(s.replaces.File)) {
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
