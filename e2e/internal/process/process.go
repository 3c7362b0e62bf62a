package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// How much of a log an error quotes.
const (
	tailLines     = 20
	tailBytes     = 64 << 10
	tailLineWidth = 300
)

// Process is a member of a [Group].
type Process struct {
	name    string
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
}

func watch(name string, cmd *exec.Cmd, logPath string) *Process {
	p := &Process{name: name, cmd: cmd, logPath: logPath, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the outcome is read from ProcessState
		close(p.done)
	}()
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal sends a signal. A process that has ended is left alone.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process and waits for it.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// ExitCode waits for the process to end, and returns its exit status, or -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// ExitError waits for the process to end, and says how it did, with the end of its log.
func (p *Process) ExitError() error {
	<-p.done
	return fmt.Errorf("%s ended (%s)%s", p.name, p.cmd.ProcessState, LogEnd(p.logPath))
}

// LogEnd quotes the last lines of a log, for the end of an error message.
func LogEnd(path string) string {
	content, err := readEnd(path)
	if err != nil {
		return fmt.Sprintf("\nits log cannot be read: %v", err)
	}
	if strings.TrimSpace(content) == "" {
		return "\nits log is empty"
	}
	lines := strings.Split(strings.TrimSpace(content), "\n")
	start := max(len(lines)-tailLines, 0)
	// A Go program's last words come before a stack trace that may be longer than the quote.
	for i, line := range lines[:start] {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			lines[start] = lines[i]
		}
	}
	var quote strings.Builder
	quote.WriteString("\nthe end of its log:")
	for _, line := range lines[start:] {
		quote.WriteString("\n  " + text.Line(line, tailLineWidth))
	}
	return quote.String()
}

func readEnd(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(io.NewSectionReader(file, max(info.Size()-tailBytes, 0), tailBytes))
	return string(content), err
}
