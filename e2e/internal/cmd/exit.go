package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// The exit codes, on which users' scripts rely.
const (
	exitOK       = 0
	exitFailed   = 1
	exitBadInput = 2
	exitBroken   = 3
)

// exitError ends a command with a code. Its cause is nil if the output has said all there is to say.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.cause.Error()
}

func badInput(cause error) error { return exitWith(exitBadInput, cause) }

func brokenEnvironment(cause error) error { return exitWith(exitBroken, cause) }

func exitWith(code int, cause error) error {
	if cause == nil {
		return nil
	}
	return &exitError{code, cause}
}

// blame gives an error the code of whoever is at fault.
func blame(cause error) error {
	if usererr.IsBadInput(cause) {
		return badInput(cause)
	}
	return brokenEnvironment(cause)
}

// printable keeps a user's text in an error from acting on a terminal, and keeps whose fault it is.
func printable(err error) error {
	if err == nil {
		return nil
	}
	safe := errors.New(text.Printable(err.Error()))
	if usererr.IsBadInput(err) {
		return usererr.BadInput(safe)
	}
	return safe
}

// gate is what a run must meet besides not breaking.
type gate struct {
	failOnSkip bool
	// expected is nil unless the user has listed statuses. A failure is then one status among others.
	expected results.Expectations
}

// differences says how a run departs from --expect, if it does.
func (g gate) differences(run results.Run) error {
	if changes := g.expected.Changes(run); len(changes) > 0 {
		return errors.New("the run differs from --expect:\n  " + strings.Join(changes, "\n  "))
	}
	return nil
}

// outcomeOf ranks a failure above a broken environment, so that a job that retries on 3 cannot retry a failure away.
func (g gate) outcomeOf(run results.Run, broken error) error {
	skipped := run.Count(results.Skipped)
	switch differences := g.differences(run); {
	case differences != nil:
		return &exitError{exitFailed, errors.Join(broken, differences)}
	case g.expected == nil && run.Count(results.Failed) > 0:
		return &exitError{exitFailed, broken}
	case usererr.IsBadInput(broken):
		return badInput(broken)
	case broken != nil || run.Count(results.Errored) > 0:
		return &exitError{exitBroken, broken}
	case skipped > 0 && g.failOnSkip:
		return &exitError{exitFailed, fmt.Errorf("--fail-on-skip is set, and %d were skipped", skipped)}
	case skipped == len(run.Specs):
		return badInput(errors.New("every spec was skipped, so nothing was tested"))
	}
	return nil
}
