package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/watch"
)

// maxBackfill is several times what a spec's cluster writes between two bookmarks.
const maxBackfill = 20_000

var errTooFar = errors.New("what it missed cannot be read back")

// backfill recovers what a watch cannot deliver. A restart of the API server, or a change to a CRD, starts the kind's
// watch cache afresh, but etcd still has every revision: listing the kind at each one in turn loses nothing.
func (r *Recorder) backfill(ctx context.Context, f *kindWatch) error {
	// A quiet kind's last change may be thousands of other kinds' revisions ago.
	r.update(func() { f.reached = max(f.reached, f.synced) })
	_, newest, err := r.listAt(ctx, f, 0)
	if err != nil {
		return err
	}
	if newest < f.reached || newest-f.reached > maxBackfill {
		return fmt.Errorf("%w: it ended at version %d, and the API server is at %d", errTooFar, f.reached, newest)
	}
	before, _, err := r.listAt(ctx, f, f.reached)
	for version := f.reached + 1; version <= newest && err == nil; version++ {
		var after []*Change
		if after, _, err = r.listAt(ctx, f, version); err != nil {
			break
		}
		r.update(func() {
			f.reached = version
			for _, change := range changesBetween(before, after, version) {
				r.observe(r.record(f, change))
			}
		})
		before = after
	}
	return err
}

// changesBetween returns what a watch would have sent for the revision that turned one list into the other.
func changesBetween(before, after []*Change, version uint64) (changes []*Change) {
	has := func(list []*Change, object *Change) bool {
		return slices.ContainsFunc(list, func(other *Change) bool { return other.Ref.UID == object.Ref.UID })
	}
	as := func(eventType watch.EventType, object *Change) *Change {
		return &Change{Type: eventType, Ref: object.Ref, Version: version, About: object.About, Object: object.Object}
	}
	for _, object := range before {
		if !has(after, object) {
			changes = append(changes, as(watch.Deleted, object))
		}
	}
	for _, object := range after {
		switch {
		case object.Version != version:
		case has(before, object):
			changes = append(changes, as(watch.Modified, object))
		default:
			changes = append(changes, as(watch.Added, object))
		}
	}
	return changes
}

func formatVersion(version uint64) string { return strconv.FormatUint(version, 10) }
