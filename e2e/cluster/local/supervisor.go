package local

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

const (
	readyTimeout      = 2 * time.Minute
	shutDownTimeout   = 30 * time.Second
	readyPollInterval = 100 * time.Millisecond
)

// supervisor runs a cluster's components, and notices when one ends without being asked to.
type supervisor struct {
	group *process.Group
	dir   string
	env   []string
	logOf func(component string) string
	clock *clock.Clock
	alive context.Context
	die   context.CancelCauseFunc

	mu      sync.Mutex
	running map[string]*process.Process
	unended []int
}

func newSupervisor(dir string, env []string, logOf func(string) string) (*supervisor, error) {
	group, err := process.NewGroup()
	if err != nil {
		return nil, err
	}
	alive, die := context.WithCancelCause(context.Background())
	return &supervisor{group: group, dir: dir, env: env, logOf: logOf, alive: alive, die: die, running: map[string]*process.Process{}}, nil
}

// start runs a component whose end is the cluster's.
func (s *supervisor) start(program string, env []string, args ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	started, err := s.launch(program, env, args...)
	if err == nil {
		s.running[filepath.Base(program)] = started
	}
	return err
}

// runToExit runs a component that is to end by itself, and returns its exit status.
func (s *supervisor) runToExit(ctx context.Context, program string, env []string) (int, error) {
	s.mu.Lock()
	started, err := s.launch(program, env)
	s.mu.Unlock()
	if err != nil {
		return 0, err
	}
	defer started.Kill()
	select {
	case <-started.Done():
		return started.ExitCode(), nil
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

// launch gives a component none of the user's environment, so that no kubeconfig, credential or proxy reaches it. The caller holds mu.
func (s *supervisor) launch(program string, env []string, args ...string) (*process.Process, error) {
	component := filepath.Base(program)
	program, err := filepath.Abs(program)
	if err != nil {
		return nil, err
	}
	if s.running[component] != nil {
		return nil, fmt.Errorf("%s is running already", component)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, slices.Concat([]string{"HOME=" + s.dir, "TMPDIR=" + s.dir}, s.env, env)
	started, err := clock.Start(s.clock != nil, program, func() (*process.Process, error) { return s.group.Start(component, cmd, s.logOf(component)) })
	if err != nil {
		return nil, err
	}
	s.unended = append(s.unended, started.PID())
	go func() {
		<-started.Done()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unended = lo.Without(s.unended, started.PID())
		if s.running[component] == started {
			s.die(health.CauseOfDeath(component, started.ExitCode(), s.logOf(component), started.ExitError()))
		}
	}()
	return started, nil
}

func (s *supervisor) stop(component string) {
	if running := s.release(component); running != nil {
		running.Kill()
	}
}

// signal reports whether the component was running.
func (s *supervisor) signal(component string, signal syscall.Signal) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := s.running[component]
	if running != nil {
		running.Signal(signal)
	}
	return running != nil
}

// shutDown gives a component the time that a pod has to end by itself.
func (s *supervisor) shutDown(ctx context.Context, component string) {
	running := s.release(component)
	if running == nil {
		return
	}
	running.Signal(syscall.SIGTERM)
	select {
	case <-running.Done():
	case <-ctx.Done():
	case <-time.After(shutDownTimeout):
	}
	running.Kill()
}

// release returns a component, if it is running, whose end is then no death.
func (s *supervisor) release(component string) *process.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.running, component)
	return s.running[component]
}

func (s *supervisor) pids() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return lo.MapValues(s.running, func(running *process.Process, _ string) int { return running.PID() })
}

// living returns the ids of the components that have not ended, even if they have been asked to.
func (s *supervisor) living() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.unended)
}

// await polls until ready returns nil. It gives up at once if any component dies.
func (s *supervisor) await(ctx context.Context, component string, ready func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	// With this a virtual clock skips while a component's answer waits for one of its timers.
	limited, done := s.clock.WithTimeout(limited, readyTimeout, nil)
	defer done()
	for {
		err := ready(limited)
		if err != nil && s.clock.Sleep(limited, readyPollInterval) == nil {
			continue
		}
		switch {
		case s.alive.Err() != nil:
			return context.Cause(s.alive)
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		return fmt.Errorf("%s was not ready after %s (%w)%s", component, readyTimeout, err, process.LogEnd(s.logOf(component)))
	}
}
