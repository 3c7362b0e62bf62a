package clock

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// page is the start of the clock's file. [RuntimeSource] has the same fields, and reads them as [Clock.nanotime] does.
type page struct {
	offset atomic.Int64
	// realFrom is the kernel's time from which the clock keeps its pace. Before that it is slower, by a factor of 2^slowdown.
	realFrom atomic.Int64
	// epoch turns the clock's monotonic time into the time of day.
	epoch    atomic.Int64
	slowdown uint32
	skips    atomic.Uint32
}

const (
	// slowdown all but stops the clock. Go's runtime needs it to creep, and so does the order of a history.
	slowdown = 5
	// headStart keeps the clock beyond the kernel's, which a program reads until it has mapped the page.
	headStart = 31 * 24 * time.Hour
)

// Clock is the time of one cluster. A nil Clock is the machine's.
type Clock struct {
	// page is never unmapped, as the time may be read after the cluster has gone.
	page *page

	// coarse has the driver take longer steps.
	coarse atomic.Bool
	// resting has the driver's steps grow faster.
	resting atomic.Bool

	mu        sync.Mutex
	deadlines map[*deadline]struct{}
	logged    chan struct{}
}

// deadline is what someone waits for, and so a reason to skip.
type deadline struct {
	at     time.Time
	expire func()
}

// Create makes the file of a clock that shows the machine's time, and stands still until it is driven or released.
func Create(path string) (*Clock, error) {
	if err := os.WriteFile(path, make([]byte, unsafe.Sizeof(page{})), 0o600); err != nil {
		return nil, err
	}
	c, err := Open(path)
	if err != nil {
		return nil, err
	}
	c.page.slowdown = slowdown
	c.page.realFrom.Store(math.MaxInt64)
	c.page.offset.Store(kernelTime() + int64(headStart))
	c.SetTime(time.Now())
	return c, nil
}

// Open returns the clock in a file. Only one process at a time may drive it.
func Open(path string) (*Clock, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() != int64(unsafe.Sizeof(page{})) {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a clock", path))
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(unsafe.Sizeof(page{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping the clock %s: %w", path, err)
	}
	return &Clock{page: (*page)(unsafe.Pointer(&mapped[0])), deadlines: map[*deadline]struct{}{}, logged: make(chan struct{})}, nil
}

// Release has the clock keep the machine's pace from now on, with nobody to drive it.
func (c *Clock) Release() {
	c.page.realFrom.CompareAndSwap(math.MaxInt64, kernelTime())
	// This has the programs work out anew how long to sleep.
	c.skip(0)
}

func (c *Clock) released() bool { return c.page.realFrom.Load() != math.MaxInt64 }

func kernelTime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for an unknown clock
	return now.Nano()
}

func (c *Clock) nanotime() int64 {
	kernel, realFrom := kernelTime(), c.page.realFrom.Load()
	return c.page.offset.Load() + min(kernel, realFrom)>>c.page.slowdown + max(kernel-realFrom, 0)
}

// Now is the time that the clock's programs see.
func (c *Clock) Now() time.Time {
	if c == nil {
		return time.Now()
	}
	return time.Unix(0, c.page.epoch.Load()+c.nanotime())
}

// SetTime sets the time of day, as after a machine's sleep: every timestamp ages, and no program's timer comes any nearer.
func (c *Clock) SetTime(now time.Time) { c.page.epoch.Store(now.UnixNano() - c.nanotime()) }

// Coarsen has the clock skip in longer steps, for a user to whom half a second does not matter.
func (c *Clock) Coarsen() {
	if c != nil {
		c.coarse.Store(true)
	}
}

// Since is [time.Since] on this clock.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// WithTimeout ends a context, with a cause, once the clock has been driven on by so much. Until the context ends, time is skipped whenever all wait.
func (c *Clock) WithTimeout(ctx context.Context, timeout time.Duration, cause error) (context.Context, context.CancelFunc) {
	if c == nil {
		return context.WithTimeoutCause(ctx, timeout, cause)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	d := &deadline{c.Now().Add(timeout), func() { cancel(cause) }}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadlines[d] = struct{}{}
	return ctx, func() {
		cancel(nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.deadlines, d)
	}
}

// Sleep lets so much time pass, unless the context ends first.
func (c *Clock) Sleep(ctx context.Context, length time.Duration) error {
	if length > 0 {
		sleeping, cancel := c.WithTimeout(ctx, length, nil)
		defer cancel()
		<-sleeping.Done()
	}
	return context.Cause(ctx)
}

// Rest is Sleep for a caller that times nothing meanwhile. Steps are as short as ever after a write, and grow faster from there.
func (c *Clock) Rest(ctx context.Context, length time.Duration) error {
	c.resting.Store(true)
	defer c.resting.Store(false)
	return c.Sleep(ctx, length)
}

// Logged returns a channel that is closed when the audit log next grows, before any time is skipped. It is nil for the machine's clock.
func (c *Clock) Logged() <-chan struct{} {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.logged
}

func (c *Clock) announceLogged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.logged)
	c.logged = make(chan struct{})
}

// expire ends the waits that are due, and returns how long the next one has to go, or 0 if there is none.
func (c *Clock) expire() (next time.Duration, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.Now()
	for d := range c.deadlines {
		if left := d.at.Sub(now); left <= 0 {
			d.expire()
			delete(c.deadlines, d)
			ended = true
		} else if next == 0 || left < next {
			next = left
		}
	}
	return next, ended
}

func (c *Clock) skip(by time.Duration) {
	c.page.offset.Add(int64(by))
	c.page.skips.Add(1)
	wakeAll(&c.page.skips)
}
