package check

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// Item is one object of the input, as a cluster of the checked releases would take it.
type Item struct {
	manifest.Object
	// Typed is a built-in object or a v1 NodePool, and nil for any other.
	Typed runtime.Object
	// Refusals are the errors for which the cluster would not store it.
	Refusals []Finding
	// Redefined says that a later manifest takes its place, and Owned that another of the objects makes it.
	Redefined, Owned bool
}

// Items returns one for each of the input's objects, in their order.
func (r *Report) Items() []Item {
	latest := lastCopies(r.subjects)
	kept := lo.Keyify(latest)
	owners := ownersAmong(latest)
	items := make([]Item, len(r.subjects))
	for i, s := range r.subjects {
		items[i] = Item{
			Object: s.Object, Typed: s.Typed, Refusals: refusals(s),
			Redefined: s.Unserved == nil && !lo.HasKey(kept, s), Owned: len(templatesIn(s)) > 0 && owners.own(s),
		}
	}
	return items
}
