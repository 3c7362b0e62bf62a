// Package diff says what Karpenter does differently between two runs, from their artifacts folders alone.
package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Topic is the kind of thing that a finding is about.
type Topic string

// The topics.
const (
	Verdicts    Topic = "verdicts"
	Assertions  Topic = "assertions"
	Performance Topic = "performance"
	Metrics     Topic = "metrics"
	Conditions  Topic = "conditions"
	Events      Topic = "events"
	AWSCalls    Topic = "aws"
	CRDs        Topic = "crds"
)

// topics are in the order in which they are shown.
var topics = []Topic{Verdicts, Assertions, Performance, Metrics, Conditions, Events, AWSCalls, CRDs}

// Comparison is what there is to say about two runs.
type Comparison struct {
	A Side `json:"a"`
	B Side `json:"b"`
	// Remarks are what a reader must know before the findings.
	Remarks []string `json:"remarks,omitempty"`
	// Compared counts the specs that both runs say something about.
	Compared int `json:"compared"`
	// Differences rest on complete evidence. What is Unsure may be chance.
	Differences Findings `json:"differences"`
	Unsure      Findings `json:"unsure"`
	// NotCompared is evidence neither of a difference nor of sameness.
	NotCompared Findings `json:"notCompared"`
}

// Side describes one of the runs.
type Side struct {
	// Name is what findings call it: its Karpenter release if that tells the two apart, or else A or B.
	Name       string `json:"name"`
	Folder     string `json:"folder"`
	Karpenter  string `json:"karpenter"`
	Kubernetes string `json:"kubernetes"`
	Cluster    string `json:"cluster"`
	Provider   string `json:"provider"`
	// Core is what the AWS provider embeds. Karpenter is then the provider's version.
	Core string `json:"core,omitempty"`
	// Mutant names the fault that Karpenter was given on purpose, if there was one.
	Mutant string `json:"mutant,omitempty"`
}

// Finding is a statement, and all that it is true of.
type Finding struct {
	Topic     Topic  `json:"topic"`
	Statement string `json:"statement"`
	Items     []Item `json:"items,omitempty"`
}

// Item is a spec, a metric, a field or the like.
type Item struct {
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
	// A and B are what each side has, if the statement leaves that open.
	A string `json:"a,omitempty"`
	B string `json:"b,omitempty"`
	// Boundaries are the sets of releases that a spec asked about, and that only one side is in.
	Boundaries []release.Set `json:"boundaries,omitempty"`
	// Specs are those whose histories show an observation.
	Specs []string `json:"specs,omitempty"`
}

// Findings has each statement once.
type Findings []Finding

func (f *Findings) add(topic Topic, statement string, items ...Item) {
	i := slices.IndexFunc(*f, func(finding Finding) bool { return finding.Topic == topic && finding.Statement == statement })
	if i < 0 {
		i, *f = len(*f), append(*f, Finding{Topic: topic, Statement: statement})
	}
	(*f)[i].Items = append((*f)[i].Items, items...)
}

// Count returns the number of things that the findings are true of.
func (f Findings) Count() int {
	return lo.SumBy(f, func(finding Finding) int { return max(1, len(finding.Items)) })
}

// comparer fills in a comparison.
type comparer struct {
	Comparison
	a, b *run
}

// Compare reads two artifacts folders. Unless ctx has ended, an error is their fault.
func Compare(ctx context.Context, dirA, dirB string) (Comparison, error) {
	a, errA := openRun(dirA)
	b, errB := openRun(dirB)
	if err := errors.Join(errA, errB); err != nil {
		return Comparison{}, err
	}
	a.name, b.name = namesOf(a, b)
	c := &comparer{a: a, b: b, Comparison: Comparison{A: a.side(), B: b.side(), Differences: Findings{}, Unsure: Findings{}, NotCompared: Findings{}}}
	judged := c.compareVerdicts()
	if c.Compared == 0 {
		return Comparison{}, fmt.Errorf("no spec reached a verdict in both %s and %s, so there is nothing to compare\n%s",
			dirA, dirB, c.notComparedInBrief())
	}
	var reading sync.WaitGroup
	reading.Go(func() { errA = a.readHistories(ctx) })
	reading.Go(func() { errB = b.readHistories(ctx) })
	reading.Wait()
	if err := cmp.Or(context.Cause(ctx), errors.Join(errA, errB)); err != nil {
		return Comparison{}, err
	}
	c.compareProviders()
	c.eachWay(func(one, _ *run) {
		if one.Mutant != "" {
			c.Remarks = append(c.Remarks, one.name+" ran behind the mutant "+one.Mutant+", so a difference may be the mutant's and not the release's")
		}
	})
	c.compareAssertions(judged)
	c.compareMeasurements(judged)
	c.compareObservations(judged)
	c.compareCRDs()
	for _, findings := range []Findings{c.Differences, c.Unsure, c.NotCompared} {
		slices.SortStableFunc(findings, func(x, y Finding) int { return slices.Index(topics, x.Topic) - slices.Index(topics, y.Topic) })
	}
	return c.Comparison, nil
}

// namesOf adds the provider where the numbers are not of the same thing.
func namesOf(a, b *run) (nameA, nameB string) {
	nameA, nameB = a.Karpenter, b.Karpenter
	if a.Product().Module != b.Product().Module {
		nameA, nameB = a.Provider+" "+nameA, b.Provider+" "+nameB
	}
	if nameA == nameB || release.Numbered(a.Karpenter) != a.Karpenter || release.Numbered(b.Karpenter) != b.Karpenter {
		return "A", "B"
	}
	return nameA, nameB
}

// eachWay calls compare with the runs in both orders.
func (c *comparer) eachWay(compare func(one, other *run)) {
	compare(c.a, c.b)
	compare(c.b, c.a)
}
