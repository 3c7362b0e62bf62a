package health

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	stackLines = 40
	lineWidth  = 300
	// signalled is added to a signal's number in a container's exit status.
	signalled = 128
)

// CrashError says that Karpenter panicked, or exited with nobody asking it to.
type CrashError struct {
	Status int
	// Panic is the panic's first line, or "" if there was none.
	Panic string
	// Trace is the stack of the goroutine that panicked, or else the end of the log.
	Trace []string
}

func (e *CrashError) Error() string { return "Karpenter " + e.Details() }

// Details says what Karpenter did in a line, with the trace below.
func (e *CrashError) Details() string {
	headline := "crashed with " + e.Panic
	if e.Panic == "" {
		headline = fmt.Sprintf("exited by itself with status %d", e.Status)
	}
	return strings.Join(append([]string{headline}, e.Trace...), "\n  ")
}

var (
	// lastWords begins what Go's runtime prints as a program dies: a panic, a fatal error, or a signal such as SIGQUIT.
	lastWords = regexp.MustCompile(`(?m)^(panic: |fatal error: |SIG[A-Z]+: )`)
	// notItsFault matches the last words of a Karpenter that was sent a signal, or was failed by its machine or its API server.
	notItsFault = regexp.MustCompile(`^SIG[A-Z]+|leader election lost|address already in use|out of memory|cannot allocate memory|newosproc|no space left on device`)
)

// shutDownLine is logged by controller-runtime once it is told to stop. Karpenter 1.0 catches SIGTERM, and then exits with 0.
const shutDownLine = "Stopping and waiting for non leader election runnables"

// Crash reads how Karpenter's process ended, and returns nil unless that was its own doing.
// The status of one that a signal ended is negative, or above 128.
func Crash(status int, log string) *CrashError {
	if status < 0 || status > signalled && status < signalled+65 || status == 0 && strings.Contains(log, shutDownLine) {
		return nil
	}
	crash := &CrashError{Status: status}
	if line, trace := lastPanic(log); line != "" {
		crash.Panic, crash.Trace = text.Line(line, lineWidth), firstStack(trace)
	} else if log = strings.TrimSpace(log); log != "" {
		lines := strings.Split(log, "\n")
		crash.Trace = append([]string{"the end of its log:"}, lines[max(len(lines)-stackLines/2, 0):]...)
	}
	if notItsFault.MatchString(crash.Panic) {
		return nil
	}
	for i, line := range crash.Trace {
		crash.Trace[i] = strings.Repeat("  ", len(line)-len(strings.TrimLeft(line, "\t"))) + text.Line(line, lineWidth)
	}
	return crash
}

// Ended describes an end that was no crash. It names a known cause, and quotes nothing else of the log.
func Ended(status int, log string) error {
	line, _ := lastPanic(log)
	if cause := notItsFault.FindString(line); cause != "" {
		return fmt.Errorf("%s ended (exit status %d): %s", Karpenter, status, cause)
	}
	return fmt.Errorf("%s ended (exit status %d)", Karpenter, status)
}

func lastPanic(log string) (line, trace string) {
	if found := lastWords.FindAllStringIndex(log, -1); found != nil {
		line, trace, _ = strings.Cut(log[found[len(found)-1][0]:], "\n")
	}
	return line, trace
}

// firstStack returns the first goroutine of a trace, which is the one at fault.
func firstStack(trace string) []string {
	lines := strings.Split(strings.TrimSpace(trace), "\n")
	lines = lines[max(slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "goroutine ") }), 0):]
	if end := slices.Index(lines, ""); end >= 0 {
		lines = lines[:end]
	}
	return lines[:min(len(lines), stackLines)]
}

// IsCrash reports whether an error is Karpenter's own crash.
func IsCrash(err error) bool { return errors.As(err, new(*CrashError)) }

// CauseOfDeath says why a component ended unasked: Karpenter's own crash if its log shows one, and otherwise exit.
func CauseOfDeath(component string, status int, logPath string, exit error) error {
	if component == Karpenter {
		log, _ := os.ReadFile(logPath) // without it, the status alone decides
		if crash := Crash(status, string(log)); crash != nil {
			return crash
		}
	}
	return exit
}
