package build

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
)

// decoratorTags adapt the decorator to older types. Each is set if a package of the release lacks some text.
// Going by the source rather than by the version makes a checkout of any age build.
var decoratorTags = []struct{ tag, dir, lacks string }{
	{"fixed_catalogue", "kwok/cloudprovider", "func ConstructInstanceTypes(ctx"},
	{"no_class_spec", "kwok/apis/v1alpha1", "NodeRegistrationDelay"},
	{"no_repair", "pkg/cloudprovider", "type RepairPolicy "},
	{"no_reservations", "pkg/cloudprovider", "ReservationIDLabel"},
	{"no_reserved_labels", "pkg/cloudprovider", "ReservedCapacityLabels"},
	{"offering_values", "pkg/cloudprovider", "type Offerings []*Offering"},
}

func chooseTags(s *scratch) (err error) {
	s.tags, err = tagsFor(os.DirFS(s.source))
	return err
}

func tagsFor(source fs.FS) (tags []string, _ error) {
	for _, t := range decoratorTags {
		found := false
		tree, err := fs.Sub(source, t.dir)
		if err == nil {
			err = eachSource(tree, func(_ string, content []byte) error {
				found = found || bytes.Contains(content, []byte(t.lacks))
				return nil
			})
		}
		if err != nil {
			return nil, fmt.Errorf("reading Karpenter's %s: %w", t.dir, err)
		}
		if !found {
			tags = append(tags, t.tag)
		}
	}
	return tags, nil
}
