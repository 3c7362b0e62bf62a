package kube

import (
	"context"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// pollIntervals start short, as most waits are.
var pollIntervals = wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.5, Steps: math.MaxInt, Cap: 200 * time.Millisecond}

// Poll waits until ready returns nil. When its time is up, it says what ready last complained of.
func Poll(ctx context.Context, what string, timeout time.Duration, ready func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var complaint error
	// Unlike PollUntilContextTimeout, this pauses after a slow call too.
	err := pollIntervals.DelayFunc().Until(limited, true, true, func(limited context.Context) (bool, error) {
		err := ready(limited)
		// A call that the deadline cut short says nothing of the cause.
		if complaint == nil || limited.Err() == nil {
			complaint = err
		}
		return err == nil, nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("waited %s for %s: %w", timeout, what, complaint)
}
