// Package process runs child processes that cannot outlive their parent.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// guardScript waits on a pipe that only this process holds open. However we die, SIGKILL included,
// the pipe closes and the guard kills its process group. Unlike a parent-death signal, this works on macOS too.
// It ignores the SIGINT with which [Run] asks the rest of its group to end, and the SIGHUP that an orphaned group gets if a member is stopped.
const guardScript = `trap '' INT HUP; read -r order; [ "$order" = release ] || kill -s KILL 0`

// Group is a process group that dies with this process. Ctrl-C on the terminal does not reach it.
type Group struct {
	// guard is nil in a container's first process, with which the kernel ends all others. Each member then leads a group of its own.
	guard    *exec.Cmd
	lifeline io.WriteCloser

	mu      sync.Mutex
	ended   bool
	members []*Process
}

// NewGroup starts the guard of an empty group.
func NewGroup() (*Group, error) {
	if os.Getpid() == 1 {
		// The image may have no shell.
		return &Group{}, nil
	}
	guard := exec.Command("/bin/sh", "-c", guardScript, "plumbline-guard")
	guard.Env = []string{}
	guard.Dir = "/"
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the process guard: %w", err)
	}
	return &Group{guard: guard, lifeline: lifeline}, nil
}

// Start runs cmd in the group, with its output appended to the file at logPath unless cmd directs it elsewhere.
func (g *Group) Start(name string, cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if g.guard != nil {
		cmd.SysProcAttr.Pgid = g.guard.Process.Pid
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended {
		return nil, fmt.Errorf("starting %s: its process group has ended", name)
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	started := watch(name, cmd, logPath)
	g.members = append(g.members, started)
	return started, nil
}

// Kill ends every process in the group, and returns once those that Start began are gone.
func (g *Group) Kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended {
		return
	}
	g.ended = true
	g.signal(syscall.SIGKILL)
	if g.guard != nil {
		_ = g.guard.Wait()
	}
	for _, member := range g.members {
		<-member.Done()
	}
}

// signal may be called only until the guard is reaped. Up to then, its id names this group and no other.
func (g *Group) signal(signal syscall.Signal) {
	if g.guard != nil {
		_ = syscall.Kill(-g.guard.Process.Pid, signal)
		return
	}
	for _, member := range g.members {
		select {
		case <-member.Done():
		default:
			_ = syscall.Kill(-member.PID(), signal)
		}
	}
}

// Release lets the group's processes outlive this one.
func (g *Group) Release() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended {
		return errors.New("the process group has ended")
	}
	if g.guard == nil {
		return errors.New("nothing outlives a container's first process")
	}
	if _, err := io.WriteString(g.lifeline, "release\n"); err != nil {
		return fmt.Errorf("releasing the process group: %w", err)
	}
	g.ended = true
	return g.guard.Wait()
}

// cleanupTime is how long an interrupted command gets to remove its temporary files.
const cleanupTime = 5 * time.Second

// Run runs a command to its end in a group of its own, as [Group.Start] does. A failure quotes the log.
func Run(ctx context.Context, name string, cmd *exec.Cmd, logPath string) error {
	group, err := NewGroup()
	if err != nil {
		return err
	}
	defer group.Kill()
	running, err := group.Start(name, cmd, logPath)
	if err != nil {
		return err
	}
	select {
	case <-running.Done():
		if running.ExitCode() != 0 {
			return running.ExitError()
		}
		return nil
	case <-ctx.Done():
	}
	group.signal(syscall.SIGINT)
	select {
	case <-running.Done():
	case <-time.After(cleanupTime):
	}
	return context.Cause(ctx)
}
