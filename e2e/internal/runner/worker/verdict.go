package worker

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const (
	reasonWidth = 500
	// maxClockJump is less than any margin that a spec leaves around one of Karpenter's timers.
	maxClockJump = 2 * time.Second
)

// verdict is how an attempt ended, and whose fault that is.
type verdict struct {
	status   results.Status
	expected string
	observed string
	// fault is empty if there is nothing to explain.
	fault  string
	breach *history.Record
	// subject is what the failed assertion was about, if it had one object.
	subject history.Ref
	// invariant names the rule that was broken, if that is the failure.
	invariant string
	// timedOut says that the failure is a wait that ran out, and crash that it is the end of Karpenter's process.
	timedOut, crash bool
	// besides are the other rules that were broken.
	besides []verdict
	// issue is the upstream bug that the failure is, or that a pass failed to show.
	issue *catalog.KnownIssue
}

// judge blames Karpenter only for an assertion that failed on a valid history, and passes a spec only on one.
func judge(outcome types.SpecReport, ending attempt.Ending) verdict {
	failure, asserted := errors.AsType[*reconcile.Failure](ending.Cause)
	switch {
	case outcome.State.Is(types.SpecStateInterrupted):
		return verdict{status: results.Errored, observed: "interrupted"}
	case ending.InfraError != nil:
		return broken(ending.InfraError)
	case ending.Crash != nil:
		return verdict{status: results.Failed, fault: explain.FaultProduct, crash: true, expected: "Karpenter to keep running", observed: "it " + ending.Crash.Details()}
	case outcome.State.Is(types.SpecStatePanicked):
		return mistaken("the spec panicked: " + outcome.Failure.ForwardedPanic)
	case outcome.State.Is(types.SpecStateTimedout):
		return mistaken(fmt.Sprintf("the spec was still running after %s", outcome.RunTime.Round(time.Minute)))
	case outcome.Failed() && ending.ClockJump > maxClockJump:
		return overslept(ending)
	case asserted && errors.Is(failure, reconcile.ErrNoObservedGeneration) && !slices.Contains([]string{"NodePool", "NodeClaim"}, failure.Subject.Kind):
		return mistaken(failure.Observed.Error() + "; add WithoutGeneration to trust it as it stands")
	case asserted:
		return verdict{
			status: results.Failed, fault: explain.FaultProduct, expected: failure.Expected, observed: failure.Observed.Error(),
			breach: failure.Breach, subject: failure.Subject, timedOut: failure.TimedOut,
		}
	case errors.Is(ending.Cause, reconcile.ErrMisuse):
		return mistaken(ending.Cause.Error())
	case ending.Cause != nil:
		return broken(ending.Cause)
	case outcome.State.Is(types.SpecStatePassed):
		return verdict{status: results.Passed}
	case outcome.State.Is(types.SpecStateSkipped):
		return verdict{status: results.Skipped, observed: outcome.Failure.Message}
	}
	// Gomega words the expectation and the observation in one message, after the assertion's description if it has one.
	if description, expectation, gomega := strings.Cut(outcome.Failure.Message, "Expected"); gomega {
		return verdict{status: results.Failed, fault: explain.FaultProduct, expected: description + strings.TrimLeft(expectation, " \n")}
	}
	return verdict{status: results.Failed, fault: explain.FaultProduct, observed: outcome.Failure.Message}
}

// checkCloudConfig takes the blame for a failure off Karpenter if its log shows that the spec gave the simulated cloud a config that it refused.
func (v verdict) checkCloudConfig(karpenterLog []byte) verdict {
	if complaint := refusedConfig.FindSubmatch(karpenterLog); complaint != nil {
		return mistaken(string(complaint[1]))
	}
	return v
}

var refusedConfig = regexp.MustCompile(cloud.MisconfiguredCode + `: ((?:\\.|[^"\\])*)`)

func broken(err error) verdict {
	return verdict{status: results.Errored, fault: explain.FaultEnvironment, observed: err.Error()}
}

func overslept(ending attempt.Ending) verdict {
	return broken(fmt.Errorf("the machine slept, or its clock was set, for %s during the spec", ending.ClockJump.Round(time.Second)))
}

func mistaken(observed string) verdict {
	return verdict{status: results.Errored, fault: explain.FaultSpec, observed: observed}
}

// reason is the verdict in one line.
func (v verdict) reason() string {
	switch {
	case v.status == results.KnownIssue:
		return text.Line(fmt.Sprintf("%s, %s: %s", reported(*v.issue).Label(), v.issue.Summary, v.symptom()), reasonWidth)
	case v.status == results.Passed && v.issue != nil:
		return text.Line(fmt.Sprintf("known issue %s did not show: %s", reported(*v.issue).Label(), v.issue.Summary), reasonWidth)
	}
	return v.symptom()
}

func (v verdict) symptom() string {
	observed, _, _ := strings.Cut(v.observed, "\n")
	switch {
	case v.expected == "":
		return text.Line(observed, reasonWidth)
	case observed == "":
		return text.Line("expected "+v.expected, reasonWidth)
	}
	return text.Line("expected "+v.expected+", but "+observed, reasonWidth)
}
