package kube

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const pollInterval = 200 * time.Millisecond

// Poll waits until ready returns nil. When its time is up, it says what ready last complained of.
func Poll(ctx context.Context, what string, timeout time.Duration, ready func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var complaint error
	// Unlike PollUntilContextTimeout, this pauses after a slow call too.
	err := wait.Backoff{Duration: pollInterval}.DelayFunc().Until(limited, true, true, func(limited context.Context) (bool, error) {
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
