package clock

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// page is the start of the clock's file. [RuntimeSource] has the same fields.
type page struct {
	offset atomic.Int64
	skips  atomic.Uint32
}

// Clock is the kernel's time plus all that has been skipped.
type Clock struct {
	mapped []byte
	page   *page
}

// Create makes the file of a clock that has skipped nothing yet.
func Create(path string) error { return os.WriteFile(path, make([]byte, unsafe.Sizeof(page{})), 0o600) }

// Open returns the clock in a file. Only one process at a time may advance it.
func Open(path string) (*Clock, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(unsafe.Sizeof(page{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping the clock %s: %w", path, err)
	}
	return &Clock{mapped, (*page)(unsafe.Pointer(&mapped[0]))}, nil
}

// Close leaves the clock as it is.
func (c *Clock) Close() error { return unix.Munmap(c.mapped) }

// Ahead is how much has been skipped.
func (c *Clock) Ahead() time.Duration { return time.Duration(c.page.offset.Load()) }

// Now is the time that the clock's programs see.
func (c *Clock) Now() time.Time { return time.Now().Add(c.Ahead()) }

// A timer fires up to one step late. Steps are short while something happens, and grow at rest.
const (
	shortestStep = 100 * time.Millisecond
	longestStep  = 5 * time.Second
)

// Advance returns once the clock has gone on by so much. It skips only while all the processes wait, so none finds that its own work has timed out.
// Happened reports whether anything of note has since it was last called.
func (c *Clock) Advance(ctx context.Context, by time.Duration, pids []int, happened func() bool) error {
	until, step := c.Now().Add(by), shortestStep
	for c.Now().Before(until) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		idle, err := allIdle(pids)
		if err != nil {
			return err
		}
		if !idle {
			continue
		}
		if happened() {
			step = shortestStep
		}
		c.page.offset.Add(int64(max(min(step, until.Sub(c.Now())), 0)))
		c.page.skips.Add(1)
		wakeAll(&c.page.skips)
		step = min(step+step/8, longestStep)
	}
	return nil
}
