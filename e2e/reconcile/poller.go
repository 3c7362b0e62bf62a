package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// Source is a history that is still growing. [history.Recorder] is one.
type Source interface {
	// Sync waits until the history holds everything that happened before the call.
	Sync(ctx context.Context) (history.Mark, error)
	// Wait calls done after every new record, until it returns true.
	Wait(ctx context.Context, done func(*history.History) bool) error
}

var (
	errTimeout     = errors.New("timed out")
	errNoCondition = misuse(errors.New("no condition was given"))
)

// Await waits until an object meets all conditions, and returns the point at which it did.
//
// Conditions on its state must hold together in one version: the present one or a later one or, if all
// of them have [Condition.After], any since the mark. No version is missed, however briefly it existed.
func Await(ctx context.Context, source Source, subject history.Ref, conditions ...Condition) (history.Mark, error) {
	timeout, conditions, err := takeTimeout(ctx, conditions)
	if err != nil {
		return history.Mark{}, err
	}
	q := &query{subject: subject, conditions: conditions, searchesPast: true}
	err = q.start(ctx, source)
	if err != nil {
		return history.Mark{}, err
	}
	limited, cancel := q.clock.WithTimeout(ctx, timeout, errTimeout)
	defer cancel()
	var last answer
	err = source.Wait(limited, func(h *history.History) bool {
		last = q.evaluate(h)
		return last.final
	})
	if errors.Is(err, errTimeout) {
		// A watch that has stalled must not be taken for a controller that did nothing.
		err = inspect(ctx, source, func(h *history.History) { last = q.evaluate(h) })
		if last.err != nil {
			last.err, last.timedOut = fmt.Errorf("after %s, %w", timeout, last.err), !last.final
		}
	}
	if err != nil {
		return history.Mark{}, err
	}
	return q.conclude(last)
}

// clockOf returns the clock by which a source's records go.
func clockOf(source Source) *clock.Clock {
	if recorder, recorded := source.(*history.Recorder); recorded {
		return recorder.Clock()
	}
	return nil
}

type timeoutKey struct{}

// WithDefaultTimeout replaces [DefaultTimeout] for the waits that are given this context, as real machines need.
func WithDefaultTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, timeout)
}

// TimeoutOf returns how long a wait lasts that is given this context, and no timeout of its own.
func TimeoutOf(ctx context.Context) time.Duration {
	usual, _ := ctx.Value(timeoutKey{}).(time.Duration)
	return cmp.Or(usual, DefaultTimeout)
}

// takeTimeout returns the one timeout of a wait, and its conditions without it.
func takeTimeout(ctx context.Context, conditions []Condition) (timeout time.Duration, _ []Condition, _ error) {
	conditions = slices.Clone(conditions)
	for i, c := range conditions {
		if c.timeout < 0 || c.timeout != 0 && timeout != 0 && c.timeout != timeout {
			return 0, nil, misuse(fmt.Errorf("%q: a wait has one timeout, which is positive", c))
		}
		timeout, conditions[i].timeout = cmp.Or(c.timeout, timeout), 0
	}
	return cmp.Or(timeout, TimeoutOf(ctx)), conditions, nil
}

// Check is [Await] for this moment: conditions on the object's state must hold in its present version.
func Check(ctx context.Context, source Source, subject history.Ref, conditions ...Condition) error {
	q := &query{subject: subject, conditions: conditions}
	err := q.start(ctx, source)
	if err == nil {
		_, err = q.conclude(q.first)
	}
	return err
}

// Never checks that an object has not met any of the conditions, anywhere in the history or since their marks.
// A stale status counts here: what must not happen must not be reported for any generation.
func Never(ctx context.Context, source Source, subject history.Ref, conditions ...Condition) error {
	if len(conditions) == 0 {
		return errNoCondition
	}
	var verdict error
	err := inspect(ctx, source, func(h *history.History) {
		if verdict = errors.Join(validate(conditions), known(h, subject)); verdict != nil {
			return
		}
		for _, c := range conditions {
			var breach *history.Record
			breach, verdict = c.firstMet(h, subject)
			if breach != nil {
				verdict = &Failure{
					Subject: subject, Expected: fmt.Sprintf("%s never %s", subject, c), Breach: breach,
					Observed: fmt.Errorf("it did at +%.1fs", breach.Time.Sub(h.Start).Seconds()),
				}
			}
			if verdict != nil {
				return
			}
		}
	})
	return errors.Join(err, verdict)
}

// inspect looks once at a history that has caught up.
func inspect(ctx context.Context, source Source, look func(*history.History)) error {
	if _, err := source.Sync(ctx); err != nil {
		return err
	}
	return source.Wait(ctx, func(h *history.History) bool {
		look(h)
		return true
	})
}

func known(h *history.History, subject history.Ref) error {
	if h.Latest(subject) == nil {
		return misuse(fmt.Errorf("%s is not in the history: it was never created, or its kind is not recorded", subject))
	}
	return nil
}
