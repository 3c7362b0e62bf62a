package invariant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// statuses follows the conditions of NodePools and NodeClaims.
type statuses struct {
	vocabulary vocabulary
	// generational says that conditions have an observedGeneration, and a time that moves only with their status.
	generational bool
	// drainedIsFinal says that Drained does not go back to Unknown when a late pod arrives.
	drainedIsFinal bool
	recentStatuses map[types.UID]*timeline[status]
	// classReasons are those that each NodeClass's Ready has had.
	classReasons map[classRef]sets.Set[string]
}

// status is one version of an object's conditions.
type status struct {
	conditions conditions
	// removed has the last state of each condition that is absent now.
	removed    conditions
	generation int64
	deleting   bool
}

// newStatuses takes the releases that ran, with "" for one that may be a checkout of any. What either of two may do is allowed.
func newStatuses(versions ...string) statuses {
	return statuses{
		vocabulary: vocabularyOf(versions...), generational: !slices.ContainsFunc(versions, release.Generationless.Has),
		drainedIsFinal: !slices.Contains(versions, "") && lo.EveryBy(versions, release.Set(">=1.10").Has),
		recentStatuses: map[types.UID]*timeline[status]{}, classReasons: map[classRef]sets.Set[string]{},
	}
}

func (c condition) String() string { return fmt.Sprintf("%s=%s (%s)", c.Type, c.Status, c.Reason) }

func (r *run) noteClassReason(change *history.Change, cs conditions) {
	class := classRef{change.Ref.Kind, change.Ref.Name}
	if r.classReasons[class] == nil {
		r.classReasons[class] = sets.New[string]()
	}
	r.classReasons[class].Insert(cs.get(ready).Reason)
}

// judgeStatus judges what a version changes, so that a flaw is reported once, and one that the spec forged not at all.
func (r *run) judgeStatus(change *history.Change, meta *metadata, class classRef, cs conditions) {
	ref := change.Ref
	if change.Gone() {
		delete(r.recentStatuses, ref.UID)
		return
	}
	if r.recentStatuses[ref.UID] == nil {
		r.recentStatuses[ref.UID] = &timeline[status]{}
	}
	recent := r.recentStatuses[ref.UID].since(r.horizon)
	before := lo.LastOrEmpty(recent)
	if before.generation == meta.Generation && before.deleting == meta.deleting() && slices.Equal(before.conditions, cs) {
		return
	}
	now := status{conditions: cs, generation: meta.Generation, deleting: meta.deleting()}
	now.removed = slices.DeleteFunc(slices.Concat(before.removed, before.conditions), func(c condition) bool { return cs.get(c.Type).Type != "" })
	r.recentStatuses[ref.UID].set(r.now, now)
	if r.forged.Has(change.Version) {
		return
	}
	for _, c := range cs {
		old := before.conditions.get(c.Type)
		if c.Status != old.Status || c.Reason != old.Reason || (c.Message == "") != (old.Message == "") {
			r.judgeTypeAndReason(ref, class, c, old.Type == "")
		}
		if c != old && cs.get(c.Type) == c {
			r.judgeTransition(ref, recent, now, c)
		}
	}
	if twice := repeatedType(cs); twice != "" && repeatedType(before.conditions) != twice {
		r.report(r.at, KnownTypes, ref, "to have each type of condition once", "it had "+twice+" twice")
	}
	for _, rule := range r.contradictions(ref.Kind, now) {
		if !slices.Contains(r.contradictions(ref.Kind, before), rule) {
			r.report(r.at, NoContradiction, ref, "to have "+rule, "it had "+summary(now))
		}
	}
}

func (r *run) judgeTypeAndReason(ref history.Ref, class classRef, c condition, isNew bool) {
	byStatus, known := r.vocabulary[kindAndType{ref.Kind, c.Type}]
	reasons := byStatus[c.Status]
	listed := c.Reason != release.ProviderReasons && slices.Contains(reasons, c.Reason)
	supplied := !listed && slices.Contains(reasons, release.ProviderReasons) && r.maySupply(class, c)
	switch {
	case !known && isNew:
		expected := lo.Map(r.releases, func(version string, _ int) string { return release.Expected(version) })
		r.report(r.at, KnownTypes, ref, "to have only the types of condition that Karpenter "+strings.Join(expected, " or ")+" has", "it had "+c.String())
	case known && !listed && !supplied && c.Reason != "":
		want := fmt.Sprintf("never to have %s=%s", c.Type, c.Status)
		if len(reasons) > 0 {
			want = fmt.Sprintf("to have %s=%s only for one of the reasons %s", c.Type, c.Status,
				strings.Replace(strings.Join(reasons, ", "), release.ProviderReasons, "or its provider's", 1))
		}
		r.report(r.at, EnumeratedReasons, ref, want, "it had "+c.String())
	}
	// Karpenter copies a provider's message, even an empty one.
	if c.Reason == "" || c.Status != isTrue && c.Message == "" && !supplied {
		r.report(r.at, Explained, ref, fmt.Sprintf("to explain %s=%s", c.Type, c.Status), fmt.Sprintf("its reason was %q and its message %q", c.Reason, c.Message))
	}
}

// maySupply reports whether a reason can be the provider's. Those of the simulated cloud are known, but for its NodeClasses'.
func (r *run) maySupply(class classRef, c condition) bool {
	if class.Kind != "KWOKNodeClass" {
		return true
	}
	return c.Type == "NodeClassReady" && (r.classReasons[class] == nil || r.classReasons[class].Has(c.Reason))
}

func repeatedType(cs conditions) string {
	for i, c := range cs {
		if cs[:i].get(c.Type).Type != "" {
			return c.Type
		}
	}
	return ""
}

var dependencies = map[string][]string{
	"NodePool":  {"ValidationSucceeded", "NodeClassReady"},
	"NodeClaim": {"Launched", "Registered", "Initialized"},
}

// contradictions returns the rules that a status breaks.
func (r *run) contradictions(kind string, s status) (broken []string) {
	cs := s.conditions
	needs := func(effect, cause string) {
		if cs.isTrue(effect) && !cs.isTrue(cause) {
			broken = append(broken, effect+"=True only with "+cause+"=True")
		}
	}
	for _, dependency := range dependencies[kind] {
		needs(ready, dependency)
	}
	if cs.get(ready).Status == isFalse && !slices.ContainsFunc(dependencies[kind], func(t string) bool { return cs.get(t).Status == isFalse }) {
		broken = append(broken, "Ready=False only when a condition that it depends on is False")
	}
	needs("Initialized", "Registered")
	needs("Registered", "Launched")
	needs("Drifted", "Launched")
	if r.drainedIsFinal {
		needs("VolumesDetached", "Drained")
	}
	for _, ofDeletion := range []string{"Drained", "VolumesDetached", "InstanceTerminating"} {
		if !s.deleting && cs.get(ofDeletion).Type != "" {
			broken = append(broken, ofDeletion+" only while it is being deleted")
		}
	}
	return broken
}

func summary(s status) string {
	states := lo.Map(s.conditions, func(c condition, _ int) string { return c.Type + "=" + string(c.Status) })
	return strings.Join(states, ", ") + lo.Ternary(s.deleting, " and a deletionTimestamp", " and no deletionTimestamp")
}
