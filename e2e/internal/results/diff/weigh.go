package diff

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

const (
	// significance is the most that the chance of a one-sided sighting may be. It is low since a run has many facts that could come and go.
	significance = 0.002
	// replacementSpecs is in how many specs one name must replace another, if nothing else links the two.
	replacementSpecs = 3
	// ampleSeconds covers two rounds of Karpenter's loops, of which that for disruption takes 10 s.
	ampleSeconds = 20
)

// sighting is a fact that one side showed, in specs that the other ran too, and that the other never showed anywhere.
type sighting struct {
	fact
	on    *run
	specs []string
	gloss map[string]bool
	// Only passed attempts that had the occasion count, since a failure cuts a spec short.
	// Of those, hits showed the fact, out of ours on this side; the other side had theirs.
	hits, ours, theirs int
	// waitedFor says that the other side was not simply quicker, in every spec with a hit, than the timer that brings the fact.
	waitedFor bool
	// comparable says that the other side had the occasion in one of the specs, whatever its verdict.
	comparable bool
}

// sightings returns those of one side, in order.
func sightings(one, other *run, specs []string) []*sighting {
	found := map[fact]*sighting{}
	for _, id := range specs {
		for _, a := range one.specs[id] {
			for f, seen := range a.seen {
				if other.everSeen[f] || f.sort == fullScrape || f.sort == objectKind || f.sort == anyAWSCall {
					continue
				}
				if found[f] == nil {
					found[f] = &sighting{fact: f, on: one, gloss: map[string]bool{}}
				}
				s := found[f]
				s.specs, s.gloss[seen.gloss] = slices.Compact(append(s.specs, id)), true
				s.comparable = s.comparable || other.specs[id].showing(f.occasion()) > 0
			}
		}
	}
	for _, id := range specs {
		ours, theirs := one.specs[id].with(results.Passed), other.specs[id].with(results.Passed)
		for f, s := range found {
			if here, there := ours.showing(f.occasion()), theirs.showing(f.occasion()); here > 0 && there > 0 {
				s.ours, s.theirs = s.ours+here, s.theirs+there
				s.countHits(ours, theirs)
			}
		}
	}
	// What the other side never had the occasion for, such as the labels of a metric that it lacks, is not a finding of its own.
	maps.DeleteFunc(found, func(f fact, _ *sighting) bool { return !other.everSeen[f.occasion()] })
	return slices.SortedFunc(maps.Values(found), func(x, y *sighting) int { return x.compare(y.fact) })
}

func (s *sighting) countHits(ours, theirs attempts) {
	for _, our := range ours {
		if seen, hit := our.seen[s.fact]; hit && !seen.transient {
			s.hits++
			s.waitedFor = s.waitedFor || lo.SomeBy(theirs, func(their *attempt) bool { return their.ClusterSeconds() >= min(our.ClusterSeconds(), ampleSeconds) })
		}
	}
}

func (as attempts) showing(f fact) int {
	return lo.CountBy(as, func(a *attempt) bool { return lo.HasKey(a.seen, f) })
}

// chance is how likely it is that every hit falls on this side, if both behave alike: Fisher's exact test, one-sided.
func (s *sighting) chance() float64 {
	chance := 1.0
	for i := range s.hits {
		chance *= float64(s.ours-i) / float64(s.ours+s.theirs-i)
	}
	return chance
}

// samePlace reports whether two facts are names of the same thing's labels, values, types or reasons.
func (s *sighting) samePlace(other *sighting) bool {
	return s.sort == other.sort && s.owner == other.owner && s.within == other.within
}

// respelt reports whether the names differ only in case and punctuation.
func respelt(a, b *sighting) bool {
	fold := strings.NewReplacer("_", "", "-", "", ".", "", " ", "")
	return strings.EqualFold(fold.Replace(a.name), fold.Replace(b.name))
}

// retyped is sure at first sight, since a metric's type is fixed in the code.
func retyped(a, _ *sighting) bool { return a.sort == metricType }

// sameText reports whether both came with the same help or message, in the same spec. The operator_ metrics share theirs.
func sameText(a, b *sighting) bool {
	return !mirroringMetric.MatchString(a.name) && lo.Some(a.specs, b.specs) &&
		lo.SomeBy(lo.Keys(a.gloss), func(gloss string) bool { return gloss != "" && b.gloss[gloss] })
}

// replaces reports whether each side has its label value or reason in just those specs in which the other has its own.
func replaces(a, b *sighting) bool {
	return (a.sort == labelValue || a.sort == conditionReason) && len(a.specs) >= replacementSpecs && slices.Equal(a.specs, b.specs)
}

// pairUp takes out the sightings that are linked to exactly one of the other side, in the same place.
func pairUp(as, bs []*sighting, linked func(a, b *sighting) bool) (pairs [][2]*sighting, restA, restB []*sighting) {
	partners := map[*sighting][]*sighting{}
	for _, a := range as {
		for _, b := range bs {
			if a.samePlace(b) && linked(a, b) {
				partners[a], partners[b] = append(partners[a], b), append(partners[b], a)
			}
		}
	}
	paired := func(s *sighting, _ int) bool { return len(partners[s]) == 1 && len(partners[partners[s][0]]) == 1 }
	for _, a := range lo.Filter(as, paired) {
		pairs = append(pairs, [2]*sighting{a, partners[a][0]})
	}
	return pairs, lo.Reject(as, paired), lo.Reject(bs, paired)
}
