package check

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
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
	// Redefined says that a later manifest takes its place.
	Redefined bool
	// RunsPods says that it is of another controller's kind, and looks like a workload. Templates are its pods, if it spells them out.
	RunsPods  bool
	Templates []Template
}

// Template is some pods of a custom kind.
type Template struct {
	corev1.PodTemplateSpec
	// Replicas is negative if the object does not say.
	Replicas int
}

// Items returns one for each of the input's objects, in their order.
func (r *Report) Items() []Item {
	kept := lo.Keyify(lastCopies(r.subjects))
	items := make([]Item, len(r.subjects))
	for i, s := range r.subjects {
		items[i] = Item{
			Object: s.Object, Typed: s.Typed, Refusals: refusals(s),
			Redefined: s.Unserved == nil && !lo.HasKey(kept, s), RunsPods: runsPods(s.Object),
			Templates: lo.Map(customWorkloads(s), func(w *workload, _ int) Template { return Template{w.template, w.replicas} }),
		}
	}
	return items
}
