package local

import (
	"errors"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// Clock returns the cluster's time. It is nil, which stands for the machine's, without [WithVirtualClock].
func (c *Cluster) Clock() *clock.Clock { return c.clock }

func (c *Cluster) startClock() (err error) {
	if !c.virtualClock {
		return nil
	}
	if !c.binaries.FollowClock() {
		return errors.New("not every component was built to follow the virtual clock")
	}
	if c.clock, err = clock.Create(c.dir.Path(clock.File)); err != nil {
		return err
	}
	if !c.clockStart.IsZero() {
		c.clock.SetTime(c.clockStart)
	}
	c.supervisor.clock = c.clock
	c.stopDriving, err = c.clock.Drive(clock.Cluster{PIDs: c.supervisor.living, AuditLog: c.AuditLog()})
	return err
}

// releaseClock leaves the clock to run at the machine's pace.
func (c *Cluster) releaseClock() {
	if c.stopDriving != nil {
		c.stopDriving()
		c.clock.Release()
		c.stopDriving = nil
	}
}

// lightEnv is for the components that wake often and do little. On the virtual clock, waking a second thread would be much of their cost.
func (c *Cluster) lightEnv() []string {
	if !c.virtualClock {
		return nil
	}
	return []string{"GOMAXPROCS=1"}
}
