package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plumbline/plumbline/e2e/history"
)

// missesShown is how many of the objects that fall short a failure describes.
const missesShown = 3

// Ever returns the objects of a kind that have met every one of the conditions at some point, in the order of their appearance.
func Ever(ctx context.Context, source Source, kind string, conditions ...Condition) ([]*history.Change, error) {
	var latest []*history.Change
	failure := validate(conditions)
	err := inspect(ctx, source, func(h *history.History) {
		if failure == nil {
			latest, failure = everMet(h, kind, conditions)
		}
	})
	return latest, errors.Join(err, failure)
}

func everMet(h *history.History, kind string, conditions []Condition) (latest []*history.Change, _ error) {
objects:
	for _, ref := range h.Objects(kind) {
		for _, c := range conditions {
			met, err := c.firstMet(h, ref)
			if err != nil {
				return nil, err
			} else if met == nil {
				continue objects
			}
		}
		latest = append(latest, h.Latest(ref))
	}
	return latest, nil
}

// AwaitEver waits until [Ever] returns at least so many objects. A failure is reported of the subject.
func AwaitEver(ctx context.Context, source Source, subject history.Ref, kind string, atLeast int, conditions ...Condition) ([]*history.Change, error) {
	expected := fmt.Sprintf("at least %d of the kind %s, over time,", atLeast, kind)
	return awaitSeveral(ctx, source, subject, expected, conditions, func(h *history.History, conditions []Condition) ([]*history.Change, error) {
		met, err := everMet(h, kind, conditions)
		if err == nil && len(met) < atLeast {
			err = fmt.Errorf("there were %d, out of %d", len(met), len(h.Objects(kind)))
		}
		return met, err
	})
}

// AwaitCount waits until exactly so many objects of a kind exist and meet all conditions as [Check] judges them.
// A failure is reported of the subject.
func AwaitCount(ctx context.Context, source Source, subject history.Ref, kind string, count int, conditions ...Condition) ([]*history.Change, error) {
	expected := fmt.Sprintf("exactly %d of the kind %s", count, kind)
	return awaitSeveral(ctx, source, subject, expected, conditions, func(h *history.History, conditions []Condition) (met []*history.Change, _ error) {
		var misses []string
		for _, ref := range h.Objects(kind) {
			if h.Latest(ref).Gone() {
				continue
			}
			q := &query{subject: ref, conditions: conditions, present: len(h.Versions(ref)) - 1}
			switch err := q.evaluate(h).err; {
			case err == nil:
				met = append(met, h.Latest(ref))
			case errors.Is(err, ErrMisuse):
				return nil, err
			case errors.Is(err, ErrNoObservedGeneration):
				// Were it merely a miss, a count of 0 would pass.
				return nil, fmt.Errorf("%s: %w", ref, err)
			case len(misses) < missesShown:
				misses = append(misses, fmt.Sprintf("; as for %s, %v", ref, err))
			}
		}
		if len(met) != count {
			return nil, fmt.Errorf("there are %d%s", len(met), strings.Join(misses, ""))
		}
		return met, nil
	})
}

func awaitSeveral(ctx context.Context, source Source, subject history.Ref, expected string, conditions []Condition,
	search func(*history.History, []Condition) ([]*history.Change, error),
) (found []*history.Change, _ error) {
	timeout, conditions, err := takeTimeout(ctx, conditions)
	if err := cmp.Or(err, validate(conditions)); err != nil {
		return nil, err
	}
	_, err = Await(ctx, source, subject, InHistory(expected, func(h *history.History, _ history.Ref) (err error) {
		found, err = search(h, conditions)
		return err
	}).Within(timeout))
	if failure, judged := errors.AsType[*Failure](err); judged {
		failure.Expected = expected + " " + cmp.Or(describe(conditions), "to exist")
	}
	return found, err
}

// AtOnce returns the fewest and the most objects of a kind that existed and were in all of these states at any one moment,
// from the mark until now. As in [Never], a stale status counts.
func AtOnce(ctx context.Context, source Source, kind string, since history.Mark, conditions ...Condition) (fewest, most int, _ error) {
	if slices.ContainsFunc(conditions, func(c Condition) bool { return c.state == nil || c.after != nil }) {
		return 0, 0, misuse(fmt.Errorf("%q: only states, without After, can be counted at a moment", describe(conditions)))
	}
	var changes []history.Record
	if err := cmp.Or(validate(conditions), inspect(ctx, source, func(h *history.History) {
		for _, ref := range h.Objects(kind) {
			changes = append(changes, h.Versions(ref)...)
		}
	})); err != nil {
		return 0, 0, err
	}
	slices.SortStableFunc(changes, func(a, b history.Record) int { return cmp.Compare(a.Change.Version, b.Change.Version) })
	meeting := sets.New[types.UID]()
	for _, record := range changes {
		uid := record.Change.Ref.UID
		meeting.Insert(uid)
		if record.Change.Gone() {
			meeting.Delete(uid)
		}
		for _, c := range conditions {
			if err := c.state(record.Change); errors.Is(err, ErrMisuse) {
				return 0, 0, err
			} else if err != nil {
				meeting.Delete(uid)
			}
		}
		count := meeting.Len()
		if record.DoneBy(since) {
			fewest, most = count, count
		} else {
			fewest, most = min(fewest, count), max(most, count)
		}
	}
	return fewest, most, nil
}
