package runner

import (
	"context"
	"sync/atomic"
	"time"
)

// watchdog bites unless it is fed in time. It counts the seconds in which it runs, so a freeze of this process does not set it off.
type watchdog struct {
	hungry         atomic.Int64
	eating, bitten atomic.Bool
	stop           context.CancelFunc
}

func newWatchdog(limit time.Duration, bite func()) *watchdog {
	ctx, stop := context.WithCancel(context.Background())
	w := &watchdog{stop: stop}
	go func() {
		for time.Duration(w.hungry.Load()) < limit {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				if !w.eating.Load() {
					w.hungry.Add(int64(time.Second))
				}
			}
		}
		w.bitten.Store(true)
		bite()
	}()
	return w
}

// feed starts the count again, from when meanwhile returns.
func (w *watchdog) feed(meanwhile func()) {
	w.eating.Store(true)
	defer w.eating.Store(false)
	w.hungry.Store(0)
	meanwhile()
}

func (w *watchdog) bit() bool { return w.bitten.Load() }
