//go:build !linux

package clock

import (
	"errors"
	"sync/atomic"
	"time"
)

var errNeedsLinux = errors.New("the virtual clock needs Linux")

type watcher struct{}

func newWatcher() (*watcher, error) { return nil, errNeedsLinux }

func (*watcher) close() {}

func (*watcher) look([]int, time.Duration) (time.Duration, bool, error) {
	return 0, false, errNeedsLinux
}

func wakeAll(*atomic.Uint32) {}
