package clock

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quietTime is how long the processes must use no CPU before their threads are worth a look, which costs far more.
const quietTime = 100 * time.Microsecond

// watcher tells when neither a cluster's processes nor this one have work.
type watcher struct {
	// timer wakes through Go's network poller, which hands out the input that came before it. Go's own timers also round up to a millisecond.
	timer     *os.File
	processes map[int]*process
}

func newWatcher() (*watcher, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making the clock's timer: %w", err)
	}
	return &watcher{os.NewFile(uintptr(fd), "timer"), map[int]*process{}}, nil
}

func (w *watcher) close() {
	w.follow(nil)
	w.timer.Close()
}

func (w *watcher) follow(pids []int) {
	for pid, p := range w.processes {
		if !slices.Contains(pids, pid) {
			p.close()
			delete(w.processes, pid)
		}
	}
	for _, pid := range pids {
		if w.processes[pid] == nil {
			w.processes[pid] = &process{pid: pid}
		}
	}
}

// looking keeps the watchers of one process from taking each other for work.
var looking sync.Mutex

// look returns the CPU time that the processes have used since the last look, and whether there was a moment at which nothing had work.
// Threads are looked at one by one, so it also requires that none has run meanwhile, and passed its work on to one that was looked at already.
func (w *watcher) look(pids []int, nap time.Duration) (worked time.Duration, idle bool, err error) {
	w.follow(pids)
	quiet := func() bool {
		before := worked
		for _, p := range w.processes {
			worked += p.worked()
		}
		return worked == before
	}
	// Only the end of a nap need be quiet: the kernel's time-outs run faster than the clock, and wake a program for nothing.
	err = w.nap(nap)
	quiet()
	if err := cmp.Or(err, w.nap(quietTime)); err != nil || !quiet() {
		return worked, false, err
	}
	looking.Lock()
	defer looking.Unlock()
	if !ownWork.isDone() {
		return worked, false, nil
	}
	for _, p := range w.processes {
		if idle, err := p.isIdle(0, 0); !idle {
			return worked, false, err
		}
	}
	idle = ownWork.isDone() && quiet()
	return worked, idle, nil
}

// nap makes only raw system calls, as any other would wake Go's monitor thread too.
func (w *watcher) nap(length time.Duration) error {
	timer, err := w.timer.SyscallConn()
	if err != nil || length == 0 {
		return err
	}
	var set bool
	waitErr := timer.Read(func(fd uintptr) (over bool) {
		if set {
			return true
		}
		set, err = true, unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(length))}, nil)
		return err != nil
	})
	return cmp.Or(err, waitErr)
}

// self asks Go's scheduler about this process, as its threads are astir whenever the watcher is.
type self struct {
	process
	samples []metrics.Sample
	// blocked is how many goroutines sleep in a system call, such as the wait for a child.
	blocked uint64
}

var ownWork = self{process: process{pid: os.Getpid()}, samples: []metrics.Sample{
	{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/goroutines/not-in-go:goroutines"},
}}

func (s *self) isDone() bool {
	metrics.Read(s.samples)
	running, runnable, calling := s.samples[0].Value.Uint64(), s.samples[1].Value.Uint64(), s.samples[2].Value.Uint64()
	if running > 1 || runnable > 0 {
		return false
	}
	if calling > s.blocked {
		// The runtime's own threads, which this one's waking has stirred, soon sleep again.
		const patience = 20
		if asleep, _ := s.isIdle(unix.Gettid(), patience); !asleep {
			return false
		}
	}
	s.blocked = calling
	return true
}

// wakeAll wakes every thread that waits on a word. They can run by the time it returns, so they count as having work.
func wakeAll(word *atomic.Uint32) {
	const futexWake = 1
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, math.MaxInt32)
}
