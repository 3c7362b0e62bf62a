package history

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// scope keeps other people's objects out of a history. An object can turn out to belong only later, as a Node
// does once Karpenter labels it, and watches arrive in no common order, so what may yet belong is held back.
type scope struct {
	includes func(Ref, map[string]string) bool

	admitted sets.Set[types.UID]
	names    sets.Set[Ref]
	// changes wait for the object that they are a version of, or are about. Requests wait for one of their name.
	changes  map[types.UID][]Record
	requests map[Ref][]Record
}

func newScope(includes func(Ref, map[string]string) bool) *scope {
	return &scope{
		includes: includes, admitted: sets.New[types.UID](), names: sets.New[Ref](),
		changes: map[types.UID][]Record{}, requests: map[Ref][]Record{},
	}
}

// pass returns what a record adds to the history: nothing, itself, or itself after all that waited for it.
func (s *scope) pass(record Record) []Record {
	if request := record.Request; request != nil {
		name := byName(request.Object)
		if s.names.Has(name) || s.includes(request.Object, nil) {
			return []Record{record}
		}
		s.requests[name] = append(s.requests[name], record)
		return nil
	}
	change := record.Change
	ref, parent := change.Ref, parentOf(change)
	if s.admitted.Has(ref.UID) {
		return []Record{record}
	}
	if !s.admitted.Has(parent) && !s.includes(ref, change.Common().Labels) {
		if ref.Namespace == "" || parent != "" {
			awaited := cmp.Or(parent, ref.UID)
			s.changes[awaited] = append(s.changes[awaited], record)
		}
		return nil
	}
	name := byName(ref)
	s.admitted.Insert(ref.UID)
	s.names.Insert(name)
	released, held := s.requests[name], s.changes[ref.UID]
	delete(s.requests, name)
	delete(s.changes, ref.UID)
	for _, earlier := range held {
		released = append(released, s.pass(earlier)...)
	}
	return append(released, record)
}

// parentOf returns the object that an Event is about, or the NodeClaim that a ledger entry is named after.
func parentOf(change *Change) types.UID {
	if change.Ref.Kind == "ConfigMap" && change.Ref.Namespace == cloud.LedgerNamespace {
		return types.UID(change.Ref.Name)
	}
	return change.About
}
