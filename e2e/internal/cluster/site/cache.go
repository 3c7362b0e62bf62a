package site

import (
	"errors"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/kindcluster"
)

// CacheFolders returns the folders of the cache that spare [Site.Build] its work. Each one's name changes when its content would.
func (s *Site) CacheFolders() ([]string, error) {
	var order build.Order
	var foldersOf func(build.Order) ([]string, error)
	switch {
	case s.Local != nil:
		order, foldersOf = s.Local.Order, s.Local.Binaries.Folders
	case s.Kind != nil && s.Kind.NodeImage == kindcluster.BuiltImage:
		order, foldersOf = s.Kind.Order, build.KindParts{}.Folders
	case s.Kind != nil:
		order, foldersOf = s.Kind.Order, build.KindParts{NodeImage: s.Kind.NodeImage}.Folders
	default:
		return nil, nil
	}
	target, targetErr := foldersOf(order)
	older, olderErr := foldersOf(s.older(order))
	return slices.Compact(slices.Sorted(slices.Values(append(target, older...)))), errors.Join(targetErr, olderErr)
}
