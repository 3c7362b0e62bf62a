//go:build !linux

package clock

import (
	"errors"
	"sync/atomic"
)

func allIdle([]int) (bool, error) { return false, errors.New("the virtual clock needs Linux") }

func wakeAll(*atomic.Uint32) {}
