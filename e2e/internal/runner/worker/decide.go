package worker

import (
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/invariant"
)

// decide gives an attempt's verdict.
func decide(outcome types.SpecReport, ending attempt.Ending, karpenterLog []byte, issues []catalog.KnownIssue) verdict {
	v := judge(outcome, ending)
	switch {
	case v.crash:
		// What a crash left half done would only echo it. The simulated cloud panics on a setting that it refuses.
		return v.checkCloudConfig([]byte(ending.Crash.Panic)).given(issues)
	case v.status == results.Errored:
		if ending.Stall != nil && v.fault == explain.FaultEnvironment && ending.InfraError == nil {
			v.observed = ending.Stall.Error() + "\nbesides: " + v.observed
		}
		return v
	}
	v = v.withViolations(invariant.Check(ending.History), ending)
	known := v.given(issues)
	switch {
	case v.status != results.Failed:
		return known
	// A known issue blames Karpenter for nothing new, so like a pass it stands on a busy machine.
	case ending.Stall != nil && known.status != results.KnownIssue:
		return v.causedBy(ending.Stall)
	case ending.ExternalCause != nil:
		return v.causedBy(ending.ExternalCause)
	case ending.Obstacle != nil && v.timedOut && len(v.besides) == 0:
		return v.causedBy(ending.Obstacle)
	}
	return known.checkCloudConfig(karpenterLog)
}

// causedBy blames the environment, and keeps the failure that it led to in the explanation.
func (v verdict) causedBy(cause error) verdict {
	return broken(fmt.Errorf("%w\nbesides: %s", cause, v.symptom()))
}

// redacted takes what is the user's out of all that the verdict says.
func (v verdict) redacted(redact func(string) string) verdict {
	v.expected, v.observed, v.besides = redact(v.expected), redact(v.observed), slices.Clone(v.besides)
	for i, other := range v.besides {
		v.besides[i] = other.redacted(redact)
	}
	return v
}
