package process

import (
	"context"
	"os/exec"
	"syscall"
	"time"
)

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
