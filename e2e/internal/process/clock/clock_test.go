package clock

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

var errLate = errors.New("it is late")

func TestANilClockIsTheMachines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c *Clock
		g, began := NewWithT(t), time.Now()
		g.Expect(c.Now()).To(Equal(began))
		g.Expect(c.Sleep(t.Context(), time.Hour)).To(Succeed())
		g.Expect(time.Since(began)).To(Equal(time.Hour))

		ctx, cancel := c.WithTimeout(t.Context(), time.Minute, errLate)
		defer cancel()
		g.Expect(c.Sleep(ctx, time.Hour)).To(MatchError(errLate))
		g.Expect(c.Since(began)).To(Equal(time.Hour + time.Minute))
		g.Expect(c.Logged()).To(BeNil())
	})
}

func TestSleepForNoTimeNeedsNoDriver(t *testing.T) {
	g, c := NewWithT(t), create(t)
	g.Expect(c.Sleep(t.Context(), 0)).To(Succeed())
	g.Expect(c.Sleep(t.Context(), -time.Hour)).To(Succeed())
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errLate)
	NewWithT(t).Expect(create(t).Sleep(ctx, time.Hour)).To(MatchError(errLate))
}

func TestAClockAllButStandsStillUntilItIsReleased(t *testing.T) {
	const pause = 20 * time.Millisecond
	g, c := NewWithT(t), create(t)
	machine, began := time.Now(), c.Now()
	time.Sleep(pause)
	g.Expect(c.Since(began)).To(And(BeNumerically(">", 0), BeNumerically("<", time.Since(machine)/2)))

	c.Release()
	released := c.Now()
	time.Sleep(pause)
	g.Expect(c.Since(released)).To(BeNumerically(">=", pause))
	g.Expect(released).To(BeTemporally(">", began))
	g.Expect(c.Since(began)).To(BeNumerically("<", time.Since(machine)), "it does not make up for the time that it stood")
}

func create(t *testing.T) *Clock {
	t.Helper()
	c, err := Create(filepath.Join(t.TempDir(), File))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return c
}
