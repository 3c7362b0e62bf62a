// Package reconcile judges conditions against a history. It is generation-aware: a status counts
// only if it is about the object's current metadata.generation, and a kind that cannot say so is reported.
package reconcile

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
)

// DefaultTimeout outlasts the longest of Karpenter's short timers in a row: a nomination,
// a disruption pass, a validation and a drain, or the minute for which it drops a repeated budget event.
const DefaultTimeout = 2 * time.Minute

// The reasons for which a condition that looks met is rejected. A [Failure] wraps them.
var (
	ErrStale                = errors.New("the status is about an older generation")
	ErrNoTransition         = errors.New("no transition followed")
	ErrHeldByFinalizer      = errors.New("it is held by a finalizer")
	ErrNoObservedGeneration = errors.New("no observedGeneration is reported, so the status cannot be tied to a generation")
)

// Condition is something that can be true of an object. Exactly one of state, occurs and inHistory is set.
type Condition struct {
	// wants completes "expected NodeClaim x ...".
	wants string

	// state returns nil if a version meets the condition, and otherwise what it is like instead.
	state func(*history.Change) error
	// current returns nil if the status that state read is about the version's own generation.
	current func(*history.Change) error
	// requiresGeneration says that not even a release without any observedGeneration is trusted.
	requiresGeneration bool
	// ofDeletion lets the condition hold for an object that is gone.
	ofDeletion bool

	// occurs returns the matching events or requests, and describes the near misses.
	occurs func(*history.History, history.Ref) (matches []history.Record, others []string, err error)
	times  int

	inHistory func(*history.History, history.Ref) error

	after   *history.Mark
	timeout time.Duration
}

// After requires a transition: the condition must turn true at the mark or later. One that
// was true before, and stayed so, is rejected. For events and requests, only those from the mark on count.
func (c Condition) After(mark history.Mark) Condition {
	c.after = &mark
	return c
}

// Within replaces [DefaultTimeout] for the wait that the condition is part of.
func (c Condition) Within(timeout time.Duration) Condition {
	c.timeout = timeout
	return c
}

// Times requires an event or request to occur at least n times.
func (c Condition) Times(n int) Condition {
	c.times = n
	return c
}

// WithoutGeneration trusts a status as it stands. It is for kinds that report no observedGeneration, such as Node.
func (c Condition) WithoutGeneration() Condition {
	c.current = nil
	return c
}

// WithGeneration insists on an observedGeneration. Karpenter 1.0 reports none, so by default its NodePools and NodeClaims are trusted as they stand.
func (c Condition) WithGeneration() Condition {
	c.requiresGeneration = true
	return c
}

func (c Condition) String() string {
	description := c.wants
	if c.times > 1 {
		description += fmt.Sprintf(" at least %d times", c.times)
	}
	if c.after != nil {
		description += " after " + c.after.What
	}
	return description
}

// InHistory is a condition on the whole history so far, for what involves more than one object.
// The check returns nil once it holds, and until then what it sees instead. It must not call the Scenario or the recorder.
func InHistory(wants string, check func(h *history.History, subject history.Ref) error) Condition {
	return Condition{wants: wants, inHistory: check}
}

// validate rejects modifiers that would be ignored, since that would make an assertion weaker than it reads.
func validate(conditions []Condition) error {
	for _, c := range conditions {
		switch {
		case c.state == nil && c.occurs == nil && c.inHistory == nil:
			return misuse(errors.New("a zero Condition checks nothing"))
		case c.timeout != 0:
			return misuse(fmt.Errorf("%q: Within applies only to a wait", c))
		case c.times != 0 && (c.occurs == nil || c.times < 0):
			return misuse(fmt.Errorf("%q: Times takes a positive count, and applies only to events and requests", c))
		case c.after != nil && c.inHistory != nil:
			return misuse(fmt.Errorf("%q: After does not apply to a condition on the whole history", c))
		case c.after != nil && c.after.Version == 0 && c.after.Time.IsZero():
			return misuse(fmt.Errorf("%q: After was given a zero Mark", c))
		}
	}
	return nil
}

func describe(conditions []Condition) string {
	descriptions := make([]string, len(conditions))
	for i, c := range conditions {
		descriptions[i] = c.String()
	}
	return strings.Join(descriptions, ", and ")
}

// Failure says that the cluster is not as a condition wants it. Any other error means that it could not be judged.
type Failure struct {
	Subject  history.Ref
	Expected string
	Observed error
	// Breach is the record that shows what must never happen, if that is the failure.
	Breach *history.Record
	// TimedOut says that a wait ran out, as opposed to something having gone wrong.
	TimedOut bool
}

func (f *Failure) Error() string { return fmt.Sprintf("expected %s, but %v", f.Expected, f.Observed) }

// Unwrap returns what was observed.
func (f *Failure) Unwrap() error { return f.Observed }

// ErrMisuse marks a question that makes no sense, such as a condition on the wrong kind, as opposed to an observation.
var ErrMisuse = errors.New("the spec is at fault")

func misuse(err error) error { return fmt.Errorf("%w: %w", ErrMisuse, err) }
