package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// query is one call of Await or Check.
type query struct {
	subject    history.Ref
	conditions []Condition
	// searchesPast lets transitions count that have been undone since.
	searchesPast bool
	// present is the index of the subject's newest version when the query started.
	present int
	// generation is the subject's generation then, not counting the one that a deletion adds.
	generation int64
	// generationless says that a release without observedGeneration may have written the subject's conditions.
	generationless bool
	first          answer
	clock          *clock.Clock
}

type answer struct {
	// at is the latest of the records that met the conditions.
	at  history.Record
	err error
	// final says that waiting cannot change the answer.
	final    bool
	timedOut bool
}

// start fixes what "present" means, and gets the first answer.
func (q *query) start(ctx context.Context, source Source) error {
	if len(q.conditions) == 0 {
		return errNoCondition
	}
	q.clock = clockOf(source)
	var invalid error
	err := inspect(ctx, source, func(h *history.History) {
		if invalid = errors.Join(validate(q.conditions), known(h, q.subject)); invalid != nil {
			return
		}
		for i, version := range h.Versions(q.subject) {
			q.present = i
			if object := version.Change.Common(); object.DeletionTimestamp == nil {
				q.generation = object.Generation
			}
		}
		q.first = q.evaluate(h)
	})
	return errors.Join(err, invalid)
}

func (q *query) conclude(a answer) (history.Mark, error) {
	switch {
	case a.err == nil:
		wants := make([]string, len(q.conditions))
		for i, c := range q.conditions {
			wants[i] = c.wants
		}
		return a.at.Mark(fmt.Sprintf("%s was seen %s", q.subject, strings.Join(wants, ", and "))), nil
	case errors.Is(a.err, ErrMisuse):
		return history.Mark{}, a.err
	}
	return history.Mark{}, &Failure{Subject: q.subject, Expected: fmt.Sprintf("%s %s", q.subject, describe(q.conditions)), Observed: a.err, TimedOut: a.timedOut}
}

func (q *query) evaluate(h *history.History) answer {
	q.generationless = slices.Contains([]string{"NodePool", "NodeClaim", "EC2NodeClass"}, q.subject.Kind) && slices.ContainsFunc(h.Releases(), isGenerationless)
	var answers []answer
	var states []Condition
	for _, c := range q.conditions {
		switch {
		case c.state != nil:
			states = append(states, c)
		case c.occurs != nil:
			counted := c.countOccurrences(h, q.subject)
			if counted.err != nil && len(q.conditions) > 1 && !errors.Is(counted.err, ErrMisuse) {
				counted.err = fmt.Errorf("as for %q, %w", c.wants, counted.err)
			}
			answers = append(answers, counted)
		default:
			answers = append(answers, answer{at: history.Record{Time: q.clock.Now()}, err: c.inHistory(h, q.subject)})
		}
	}
	if len(states) > 0 {
		answers = append(answers, q.findVersion(h.Versions(q.subject), states))
	}

	all := answer{final: true}
	for _, a := range answers {
		switch {
		case a.err != nil && (a.final || errors.Is(a.err, ErrMisuse)):
			return answer{err: a.err, final: true}
		case a.err != nil && all.err == nil:
			all.err, all.final = a.err, false
		case a.err == nil && a.at.After(all.at.Mark("")):
			all.at = a.at
		}
	}
	return all
}

// findVersion looks for the first version that counts and meets all conditions. Failing that, it explains the newest.
func (q *query) findVersion(versions []history.Record, conditions []Condition) answer {
	from := q.present
	if q.searchesPast && !slices.ContainsFunc(conditions, func(c Condition) bool { return c.after == nil }) {
		from = 0
	}
	var err error
	for i := from; i < len(versions); i++ {
		for _, c := range conditions {
			if err = q.meets(versions[:i+1], c); err != nil {
				break
			}
		}
		if err == nil {
			return answer{at: versions[i]}
		}
	}
	return answer{err: err, final: versions[len(versions)-1].Change.Gone() || errors.Is(err, ErrNoObservedGeneration)}
}

// meets judges the last of versions.
func (q *query) meets(versions []history.Record, c Condition) error {
	change := versions[len(versions)-1].Change
	if change.Gone() && !c.ofDeletion {
		return errors.New("it is gone")
	}
	if err := c.state(change); err != nil {
		return err
	}
	if c.current != nil {
		if err := c.current(change); err != nil && (!errors.Is(err, ErrNoObservedGeneration) || !q.generationless || c.requiresGeneration) {
			return err
		}
		if generation := change.Common().Generation; generation < q.generation {
			return stale(generation, q.generation)
		}
	}
	if c.after != nil {
		// The history's order decides: lastTransitionTime has only whole seconds, and any writer can set it.
		since := len(versions) - 1
		for since > 0 && c.state(versions[since-1].Change) == nil {
			since--
		}
		if !versions[since].After(*c.after) {
			return fmt.Errorf("that was so already before %s, and %w", c.after.What, ErrNoTransition)
		}
	}
	return nil
}

func isGenerationless(version string) bool { return strings.HasPrefix(version, "v1.0.") }

func stale(observed, generation int64) error {
	return fmt.Errorf("%w: observedGeneration is %d and metadata.generation is %d", ErrStale, observed, generation)
}

func (c Condition) countOccurrences(h *history.History, subject history.Ref) answer {
	matches, others, err := c.occurs(h, subject)
	if err != nil {
		return answer{err: misuse(err)}
	}
	total := len(matches)
	if c.after != nil {
		matches = slices.DeleteFunc(matches, func(record history.Record) bool { return !record.After(*c.after) })
	}
	if needed := max(c.times, 1); len(matches) >= needed {
		return answer{at: matches[needed-1]}
	}
	observed := "there was none"
	if len(matches) > 0 {
		observed = fmt.Sprintf("there were only %d", len(matches))
	}
	if total > len(matches) {
		observed += fmt.Sprintf(" (and %d before %s)", total-len(matches), c.after.What)
	}
	slices.Sort(others)
	if len(others) > 0 {
		observed += "; there was instead: " + strings.Join(slices.Compact(others), "; ")
	}
	return answer{err: errors.New(observed)}
}

// firstMet returns the first record, from the condition's mark on, at which it was met.
func (c Condition) firstMet(h *history.History, subject history.Ref) (*history.Record, error) {
	if c.inHistory != nil {
		return nil, misuse(fmt.Errorf("%q looks at the whole history, so it can only be awaited or checked", c))
	}
	if c.occurs != nil {
		a := c.countOccurrences(h, subject)
		if a.err == nil {
			return &a.at, nil
		}
		return nil, onlyMisuse(a.err)
	}
	versions := h.Versions(subject)
	for i, version := range versions {
		// The version that was in force at the mark counts too.
		if c.after != nil {
			superseded := i+1 < len(versions) && versions[i+1].DoneBy(*c.after)
			if superseded || version.Change.Gone() && version.DoneBy(*c.after) && !c.ofDeletion {
				continue
			}
		}
		err := c.state(version.Change)
		if err == nil {
			return &version, nil
		}
		if err := onlyMisuse(err); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func onlyMisuse(err error) error {
	if errors.Is(err, ErrMisuse) {
		return err
	}
	return nil
}
