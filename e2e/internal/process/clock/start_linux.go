package clock

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Start calls start, which is to start a program. If a virtual clock waits for that program, it is started in a way that saves CPU time.
// Whatever the kernel refuses only costs that time.
func Start[T any](virtual bool, program string, start func() (T, error)) (T, error) {
	if !virtual {
		return start()
	}
	cacheInHugePages(program)
	// A child inherits the policy of the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if usual, err := unix.SchedGetAttr(0, 0); err == nil && usual.Policy == unix.SCHED_NORMAL {
		// A batch thread waits its turn when it wakes. Nobody loses by that, as the clock waits too.
		batch := *usual
		batch.Policy = unix.SCHED_BATCH
		_ = unix.SchedSetAttr(0, &batch, 0)
		defer func() { _ = unix.SchedSetAttr(0, usual, 0) }()
	}
	return start()
}

// cacheInHugePages spares the processor the look-ups of a large program's pages, which it repeats after each switch between dozens of processes.
func cacheInHugePages(program string) {
	file, err := os.Open(program)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return
	}
	if mapped, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE); err == nil {
		_ = unix.Madvise(mapped, unix.MADV_COLLAPSE)
		_ = unix.Munmap(mapped)
	}
}
