package clock

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// process reads the state of a process's threads. It keeps their files open, as opening them would be most of a step's cost.
type process struct {
	pid     int
	used    time.Duration
	threads map[int]int
	stat    [1024]byte
}

func (p *process) close() {
	for _, fd := range p.threads {
		unix.Close(fd)
	}
	p.threads = nil
}

// worked returns the CPU time used since it was last called.
func (p *process) worked() time.Duration {
	var used unix.Timespec
	// This is the id that clock_getcpuclockid(3) gives.
	id := ^p.pid<<3 | 2
	if _, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(id), uintptr(unsafe.Pointer(&used)), 0); errno != 0 {
		return 0
	}
	before := p.used
	p.used = time.Duration(used.Nano())
	return p.used - before
}

// isIdle reports whether each thread but one is seen asleep, at once or within some retries.
func (p *process) isIdle(except, retries int) (bool, error) {
	var tasks unix.Stat_t
	dir := "/proc/" + strconv.Itoa(p.pid) + "/task/"
	if unix.Stat(dir, &tasks) != nil {
		return false, fmt.Errorf("process %d has ended", p.pid)
	}
	// A folder has a link for each folder in it, and two more.
	if int(tasks.Nlink)-2 != len(p.threads) {
		if err := p.open(dir); err != nil {
			return false, err
		}
	}
	for id, fd := range p.threads {
		for tries := 0; id != except; tries++ {
			asleep, err := p.sleeps(fd)
			if asleep {
				break
			}
			if err != nil || tries == retries || p.threads == nil {
				return false, err
			}
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}
	return true, nil
}

func (p *process) sleeps(thread int) (bool, error) {
	length, err := unix.Pread(thread, p.stat[:], 0)
	if err != nil {
		p.close()
		return false, nil //nolint:nilerr // the thread has just ended, which is work too
	}
	// It reads "ID (NAME) STATE ...".
	head, rest, _ := bytes.Cut(p.stat[:length], []byte(") "))
	_, name, _ := bytes.Cut(head, []byte("("))
	switch state := string(rest[:min(len(rest), 1)]); state {
	case "T", "t":
		return false, fmt.Errorf("%s, process %d, is stopped", name, p.pid)
	case "Z":
		return false, fmt.Errorf("%s, process %d, has ended", name, p.pid)
	default:
		return state == "S", nil
	}
}

func (p *process) open(dir string) error {
	p.close()
	threads, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("process %d has ended", p.pid)
	}
	p.threads = map[int]int{}
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		// For a thread that has ended meanwhile, this is a descriptor that cannot be read.
		p.threads[id], _ = unix.Open(dir+thread.Name()+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	return nil
}
