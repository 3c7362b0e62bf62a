package kube

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestPollPausesAfterASlowCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start, calls := NewWithT(t), time.Now(), 0
		g.Expect(Poll(t.Context(), "it", time.Minute, func(context.Context) error {
			time.Sleep(time.Second)
			calls++
			if calls < 3 {
				return errors.New("not yet")
			}
			return nil
		})).To(Succeed())
		g.Expect(time.Since(start)).To(Equal(3*time.Second + 50*time.Millisecond))
	})
}

func TestPollKeepsTheComplaintFromBeforeItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		NewWithT(t).Expect(Poll(t.Context(), "it", time.Second, func(ctx context.Context) error {
			calls++
			if calls == 1 {
				return errors.New("not yet")
			}
			<-ctx.Done()
			return ctx.Err()
		})).To(MatchError("waited 1s for it: not yet"))
	})
}

func TestCancelledPollGivesTheCause(t *testing.T) {
	cause := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	NewWithT(t).Expect(Poll(ctx, "it", time.Minute, func(ctx context.Context) error { return ctx.Err() })).To(BeIdenticalTo(cause))
}
