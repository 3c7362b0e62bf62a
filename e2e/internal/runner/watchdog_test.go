package runner

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
)

func TestSilentWorkerIsNoticedWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, bitten := NewWithT(t), make(chan time.Time, 1)
		dog := newWatchdog(silenceLimit, func() { bitten <- time.Now() })
		defer dog.stop()
		for range 1000 {
			time.Sleep(worker.HeartbeatInterval)
			dog.feed(func() {})
		}
		dog.feed(func() { time.Sleep(time.Hour) })
		g.Expect(dog.bit()).To(BeFalse())
		hung := time.Now()
		g.Expect((<-bitten).Sub(hung)).To(BeNumerically("<", time.Minute))
		g.Expect(dog.bit()).To(BeTrue())
	})
}
