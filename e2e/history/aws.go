package history

import (
	"context"
	"fmt"

	"github.com/plumbline/plumbline/kwok/aws"
)

func (r *Recorder) followAWS() {
	r.run("the simulated AWS", func(ctx context.Context) error {
		for {
			if err := r.readAWS(ctx, r.options.AWS.AwaitCalls); err != nil {
				return err
			}
		}
	})
}

func (r *Recorder) catchUpWithAWS(ctx context.Context) error {
	if r.options.AWS == nil {
		return nil
	}
	if err := r.readAWS(ctx, r.options.AWS.Calls); err != nil {
		return fmt.Errorf("catching up with the simulated AWS: %w", err)
	}
	return context.Cause(r.recording)
}

// readAWS may run twice at once, so it counts what it adds.
func (r *Recorder) readAWS(ctx context.Context, read func(context.Context, int) ([]aws.Call, error)) error {
	r.mu.Lock()
	skipped := r.awsCalls
	r.mu.Unlock()
	calls, err := read(ctx, skipped)
	if err != nil {
		return err
	}
	r.update(func() {
		for ; r.awsCalls < skipped+len(calls); r.awsCalls++ {
			call := calls[r.awsCalls-skipped]
			// Karpenter started before the recording did. What it asked then matters only if it went unanswered.
			if !call.Time.Before(r.history.Start) {
				r.history.Append(Record{Time: call.Time, AWS: &call})
			}
			if err := call.Unimplemented(); err != nil {
				r.end(err)
			}
		}
	})
	return nil
}
