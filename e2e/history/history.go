package history

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// History is a list of records, indexed by object. It is not safe for concurrent use.
type History struct {
	// Start is when recording began.
	Start time.Time
	// Unaudited says that the cluster gave no audit log. The history then has no requests, which says nothing about those that were made.
	Unaudited bool
	// Shared says that the cluster was someone else's, so that the history lacks most of what Karpenter saw.
	Shared bool
	// Virtual says that the times are those of a virtual clock, on which a busy machine delays nothing.
	Virtual bool
	// Release is the Karpenter release that ran, such as v1.15.2. It is empty for a checkout, and if it is not known.
	Release string
	// UpgradedFrom is the release that the history starts under, if it is that of a live upgrade to Release.
	UpgradedFrom string

	records  []Record
	objects  map[string][]Ref
	versions map[types.UID][]Record
	events   map[types.UID][]Record
	// namedEvents are those that give no UID for their object, as Evicted does up to Karpenter 1.5.
	namedEvents map[Ref][]Record
	requests    map[Ref][]Record
	awsCalls    []Record
}

// New returns an empty history.
func New(start time.Time) *History {
	return &History{
		Start:       start,
		objects:     map[string][]Ref{},
		versions:    map[types.UID][]Record{},
		events:      map[types.UID][]Record{},
		namedEvents: map[Ref][]Record{},
		requests:    map[Ref][]Record{},
	}
}

// Releases returns each Karpenter release that may have run, the older first. One that is not known is empty.
func (h *History) Releases() []string {
	if h.UpgradedFrom == "" {
		return []string{h.Release}
	}
	return []string{h.UpgradedFrom, h.Release}
}

// Append adds a record. The versions of one object must be appended in their order.
func (h *History) Append(record Record) {
	h.records = append(h.records, record)
	if change := record.Change; change != nil {
		if h.versions[change.Ref.UID] == nil {
			h.objects[change.Ref.Kind] = append(h.objects[change.Ref.Kind], change.Ref)
		}
		h.versions[change.Ref.UID] = append(h.versions[change.Ref.UID], record)
		if change.About != "" && !change.Gone() {
			h.events[change.About] = append(h.events[change.About], record)
		} else if change.Ref.Kind == "Event" && !change.Gone() {
			var event struct{ InvolvedObject Ref }
			_ = json.Unmarshal(change.JSON(), &event) // one that names no object is about none
			h.namedEvents[event.InvolvedObject] = append(h.namedEvents[event.InvolvedObject], record)
		}
	}
	if record.AWS != nil {
		h.awsCalls = append(h.awsCalls, record)
	}
	if request := record.Request; request != nil {
		name := byName(request.Object)
		h.requests[name] = append(h.requests[name], record)
	}
}

func byName(ref Ref) Ref {
	ref.UID = ""
	return ref
}

// Objects returns every object of a kind that has existed, in the order of their appearance.
func (h *History) Objects(kind string) []Ref { return slices.Clip(h.objects[kind]) }

// Versions returns an object's changes, oldest first.
func (h *History) Versions(ref Ref) []Record { return slices.Clip(h.versions[ref.UID]) }

// Latest returns an object's newest change, or nil if the history has never seen it.
func (h *History) Latest(ref Ref) *Change {
	versions := h.versions[ref.UID]
	if len(versions) == 0 {
		return nil
	}
	return versions[len(versions)-1].Change
}

// Events returns the changes of the Events about an object. A repeated event is a new version of the same Event.
func (h *History) Events(ref Ref) []Record {
	named := slices.DeleteFunc(slices.Clone(h.namedEvents[byName(ref)]), func(record Record) bool { return !h.lastOfItsName(ref, record) })
	if len(named) == 0 {
		return slices.Clip(h.events[ref.UID])
	}
	events := slices.Concat(named, h.events[ref.UID])
	slices.SortStableFunc(events, func(a, b Record) int { return a.Time.Compare(b.Time) })
	return events
}

// lastOfItsName reports whether an object is the newest of its name to have appeared before a record. An event can follow its object's end.
func (h *History) lastOfItsName(ref Ref, record Record) bool {
	for _, other := range slices.Backward(h.objects[ref.Kind]) {
		if byName(other) == byName(ref) && record.After(h.versions[other.UID][0].Mark("")) {
			return other.UID == ref.UID
		}
	}
	return false
}

// Requests returns the write requests for an object.
func (h *History) Requests(ref Ref) []Record {
	versions := h.versions[ref.UID]
	if len(versions) == 0 {
		return nil
	}
	first, last := versions[0], versions[len(versions)-1]
	created := first.Change.Common().CreationTimestamp.Time
	return slices.DeleteFunc(slices.Clone(h.requests[byName(ref)]), func(record Record) bool {
		if uid := record.Request.Object.UID; uid != "" {
			return uid != ref.UID
		}
		// The request names no UID, and the name may have belonged to another object at the time.
		return record.Time.Before(created) || last.Change.Gone() && record.Time.After(last.Time)
	})
}

// AWSCalls returns the calls to the simulated AWS, oldest first.
func (h *History) AWSCalls() []Record { return slices.Clip(h.awsCalls) }

// Measurements returns the spec's figures, in the order in which it took them.
func (h *History) Measurements() []Measurement {
	var all []Measurement
	for i := range h.records {
		if m := h.records[i].Measurement; m != nil {
			all = append(all, *m)
		}
	}
	return all
}

// Records returns all records in the order in which they happened: changes by their version, the rest by time among them.
func (h *History) Records() []Record {
	// A long history is sorted by reference, so that it is copied only once.
	var changes, others []*Record
	for i := range h.records {
		if record := &h.records[i]; record.Change != nil && !record.Change.Apart {
			changes = append(changes, record)
		} else {
			others = append(others, record)
		}
	}
	slices.SortStableFunc(changes, func(a, b *Record) int { return cmp.Compare(a.Change.Version, b.Change.Version) })
	slices.SortStableFunc(others, func(a, b *Record) int { return a.Time.Compare(b.Time) })
	ordered := slices.Grow([]Record(nil), len(h.records))
	var next time.Time
	for i, change := range slices.Backward(changes) {
		// A change that arrived late happened no later than the next one arrived.
		if i == len(changes)-1 || !change.Time.After(next) {
			next = change.Time
		}
		for ; len(others) > 0 && others[len(others)-1].Time.After(next); others = others[:len(others)-1] {
			ordered = append(ordered, *others[len(others)-1])
		}
		ordered = append(ordered, *change)
		ordered[len(ordered)-1].Time = next
	}
	for _, other := range slices.Backward(others) {
		ordered = append(ordered, *other)
	}
	slices.Reverse(ordered)
	return ordered
}
