package admission

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// closestAPI picks among those that are served: the nearest kind, in the same group if it is there, at its most stable version.
func closestAPI(written schema.GroupVersionKind, served []schema.GroupVersionKind) (meant schema.GroupVersionKind) {
	kinds := lo.Map(served, func(api schema.GroupVersionKind, _ int) string { return api.Kind })
	kind := text.Closest(written.Kind, kinds)
	for _, api := range served {
		if api.Kind != kind {
			continue
		}
		here, wasHere := api.Group == written.Group, meant.Group == written.Group
		if meant.Empty() || here && !wasHere || here == wasHere && version.CompareKubeAwareVersionStrings(api.Version, meant.Version) > 0 {
			meant = api
		}
	}
	return meant
}
