package clock

import (
	"os/exec"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/sys/unix"
)

func TestOnlyWhatAVirtualClockWaitsForIsABatchProcess(t *testing.T) {
	g := NewWithT(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	policyOf := func(pid int) uint32 { return lo.Must(unix.SchedGetAttr(pid, 0)).Policy }
	if policyOf(0) != unix.SCHED_NORMAL {
		t.Skip("a policy that the user chose is left alone")
	}
	start := func() (int, error) { return shell(t, "read _").Pid, nil }
	program := lo.Must(exec.LookPath("sh"))
	g.Expect(policyOf(lo.Must(Start(true, program, start)))).To(BeEquivalentTo(unix.SCHED_BATCH))
	g.Expect(policyOf(lo.Must(Start(false, program, start)))).To(BeEquivalentTo(unix.SCHED_NORMAL))
}
