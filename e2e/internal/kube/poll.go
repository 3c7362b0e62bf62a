package kube

import (
	"context"
	"fmt"
	"time"
)

const pollInterval = 200 * time.Millisecond

// Poll waits until ready returns nil. When its time is up, it says what ready last complained of.
func Poll(ctx context.Context, what string, timeout time.Duration, ready func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var complaint error
	for {
		err := ready(limited)
		if err == nil {
			return nil
		}
		// A call that the deadline cut short says nothing of the cause.
		if complaint == nil || limited.Err() == nil {
			complaint = err
		}
		select {
		case <-time.After(pollInterval):
		case <-limited.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("waited %s for %s: %w", timeout, what, complaint)
		}
	}
}
