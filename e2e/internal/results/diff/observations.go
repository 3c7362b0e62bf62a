package diff

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/samber/lo"
)

// clusterWideMetric covers every node and pod, also those that come with a type of cluster, such as kind's own node and DaemonSets.
var clusterWideMetric = regexp.MustCompile(`^(karpenter_(nodes|pods|cluster)|operator_(node|pod))_`)

// sorts has the topic of each sort of fact, and its name in the plural.
var sorts = map[sort]struct {
	topic  Topic
	plural string
}{
	metricName:      {Metrics, "Metrics"},
	metricType:      {Metrics, "Metric types"},
	labelName:       {Metrics, "Labels"},
	labelValue:      {Metrics, "Label values"},
	conditionType:   {Conditions, "Condition types"},
	conditionReason: {Conditions, "Condition reasons"},
	eventReason:     {Events, "Event reasons"},
	awsAction:       {AWSCalls, "AWS actions"},
}

// compareObservations compares the names that Karpenter used in metrics, conditions, events and calls to AWS.
func (c *comparer) compareObservations(judged []string) {
	specs := c.observedOnBothSides(judged)
	onlyA, onlyB := sightings(c.a, c.b, specs), sightings(c.b, c.a, specs)
	for _, link := range []struct {
		linked func(a, b *sighting) bool
		words  string
	}{{respelt, "are spelt differently"}, {retyped, "differ"}, {sameText, "are renamed"}, {replaces, "replace each other"}} {
		var pairs [][2]*sighting
		pairs, onlyA, onlyB = pairUp(onlyA, onlyB, link.linked)
		for _, pair := range pairs {
			a, b := pair[0], pair[1]
			specs := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.specs, b.specs))))
			c.Differences.add(sorts[a.sort].topic, fmt.Sprintf("%s that %s (%s -> %s)", sorts[a.sort].plural, link.words, c.a.name, c.b.name),
				Item{Subject: a.place(), Detail: a.shown() + " -> " + b.shown(), Specs: specs})
		}
	}
	for _, s := range slices.Concat(onlyA, onlyB) {
		c.addSighting(s)
	}
}

func (c *comparer) addSighting(s *sighting) {
	topic, plural := sorts[s.sort].topic, sorts[s.sort].plural
	item := Item{Subject: s.place(), Detail: s.shown(), Specs: s.specs}
	if s.sort == metricName {
		item.Subject, item.Detail = s.name, ""
	}
	if s.sort == labelName {
		item.Subject, item.Detail = s.name, s.owner // one label often comes to many metrics at once
	}
	switch {
	case s.sort == metricType:
		// The other side's scrapes have no types.
	case s.sort == labelName && s.comparable, s.chance() <= significance && s.waitedFor && !c.clusterMayExplain(s):
		// Every series of a metric has all of its labels, so one sight of it is enough.
		c.Differences.add(topic, fmt.Sprintf("%s that only %s %s", plural, s.on.name, lo.Ternary(s.sort == awsAction, "calls", "has")), item)
	default:
		c.Unsure.add(topic, fmt.Sprintf("%s seen only on %s", plural, s.on.name), item)
	}
}

// clusterMayExplain reports whether a metric or value may be missing because of where the runs took place.
// On an existing cluster the scrapes are filtered, and come from one long-lived process, so they are not separate trials.
func (c *comparer) clusterMayExplain(s *sighting) bool {
	if sorts[s.sort].topic != Metrics {
		return false
	}
	return c.onExistingCluster() || c.a.Cluster != c.b.Cluster && clusterWideMetric.MatchString(cmp.Or(s.owner, s.name))
}

func (c *comparer) onExistingCluster() bool {
	return c.a.Shared() || c.b.Shared()
}

// observedOnBothSides returns the specs that have a usable history on both sides, and says what became of the others.
func (c *comparer) observedOnBothSides(judged []string) (specs []string) {
	for _, id := range judged {
		both, item := slices.Concat(c.a.specs[id], c.b.specs[id]), Item{Subject: id}
		if lo.SomeBy(both, func(a *attempt) bool { return a.upgrade }) {
			c.NotCompared.add(Metrics, "The metrics, conditions and events of upgrades, in which two releases ran", item)
			continue
		}
		usable := true
		c.eachWay(func(one, _ *run) {
			missing := lo.CountBy(one.specs[id].judged(), func(a *attempt) bool { return a.seen == nil })
			if missing > 0 {
				c.NotCompared.add(Metrics, "Metrics, conditions and events, as history.jsonl is missing on "+one.name, item)
			}
			usable = usable && missing < len(one.specs[id].judged())
		})
		if usable {
			specs = append(specs, id)
		}
	}
	c.eachWay(func(one, _ *run) {
		if len(specs) > 0 && !lo.SomeBy(specs, func(id string) bool { return one.specs[id].showing(fact{sort: fullScrape}) > 0 }) {
			c.NotCompared.add(Metrics, "Metrics, as the histories have no scrape on "+one.name)
		}
	})
	return specs
}

// place says where the name is used.
func (f fact) place() string {
	switch {
	case f.sort == metricName:
		return "metric"
	case f.sort == labelValue:
		return f.owner + "{" + f.within + "}"
	case f.within != "":
		return f.owner + " " + f.within
	}
	return f.owner
}

func (f fact) shown() string { return cmp.Or(f.name, `""`) }
