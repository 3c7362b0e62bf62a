package clock

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quietTime is how long the processes must use no CPU before their threads are worth a look, which costs far more.
const quietTime = 300 * time.Microsecond

// allIdle reports whether there was a moment at which no thread of the processes had work.
// Threads are looked at one by one, so it also requires that none has run meanwhile, and passed its work on to one that was looked at already.
func allIdle(pids []int) (bool, error) {
	before, err := cpuTime(pids)
	if err != nil {
		return false, err
	}
	unchanged := func() (bool, error) {
		now, err := cpuTime(pids)
		return now == before, err
	}
	_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(quietTime))), nil) // Go's own timers round up to a millisecond
	if quiet, err := unchanged(); !quiet {
		return false, err
	}
	for _, pid := range pids {
		if idle, err := isIdle(pid); !idle {
			return false, err
		}
	}
	return unchanged()
}

func cpuTime(pids []int) (total int64, _ error) {
	for _, pid := range pids {
		var used unix.Timespec
		// This is the id that clock_getcpuclockid(3) gives.
		if unix.ClockGettime(int32(^pid<<3|2), &used) != nil {
			return 0, fmt.Errorf("process %d has ended", pid)
		}
		total += used.Nano()
	}
	return total, nil
}

func isIdle(pid int) (bool, error) {
	tasks := fmt.Sprintf("/proc/%d/task/", pid)
	threads, err := os.ReadDir(tasks)
	if err != nil {
		return false, fmt.Errorf("process %d has ended", pid)
	}
	for _, thread := range threads {
		// It reads "ID (NAME) STATE ...". One that cannot be read has just ended, which is work too.
		stat, _ := os.ReadFile(tasks + thread.Name() + "/stat")
		head, rest, _ := bytes.Cut(stat, []byte(") "))
		_, name, _ := bytes.Cut(head, []byte("("))
		switch string(rest[:min(len(rest), 1)]) {
		case "S":
		case "T", "t":
			return false, fmt.Errorf("%s, process %d, is stopped", name, pid)
		case "Z":
			return false, fmt.Errorf("%s, process %d, has ended", name, pid)
		default:
			return false, nil
		}
	}
	return true, nil
}

// wakeAll wakes every thread that waits on a word. They can run by the time it returns, so they count as having work.
func wakeAll(word *atomic.Uint32) {
	const futexWake = 1
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, math.MaxInt32)
}
