package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
)

const (
	// stopTimeout is how long a worker gets to save its evidence and remove its cluster.
	stopTimeout = time.Minute
	// silenceLimit is how long it may go without a heartbeat.
	silenceLimit = 9 * worker.HeartbeatInterval
)

// workerProcess is this program, started again as a worker.
type workerProcess struct {
	process        *process.Process
	jobs, messages *os.File
	decoder        *json.Decoder
	evidence       report.Evidence
	log            string
	timeout        time.Duration
}

func startWorker(group *process.Group, args []string, plan worker.Plan, lane int) (*workerProcess, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirJobs, jobs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirJobs.Close()
	messages, theirMessages, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, jobs.Close())
	}
	defer theirMessages.Close()

	cmd := exec.Command(self, args...)
	cmd.Env = append(cmd.Environ(), worker.RoleVariable+"=1")
	virtual := plan.Env.AllVirtual()
	if virtual {
		// This trades memory for CPU time. A later value wins.
		cmd.Env = append([]string{"GOGC=300"}, cmd.Env...)
	}
	cmd.ExtraFiles = []*os.File{theirJobs, theirMessages}
	w := &workerProcess{jobs: jobs, messages: messages, decoder: json.NewDecoder(messages), timeout: plan.Timeout, evidence: report.Evidence{Artifacts: plan.Artifacts}}
	if w.log, err = w.evidence.Reserve(report.WorkerLog(lane)); err == nil {
		w.process, err = clock.Start(virtual, self, func() (*process.Process, error) { return group.Start("the worker", cmd, w.evidence.Path(w.log)) })
	}
	if err != nil {
		return nil, errors.Join(err, jobs.Close(), messages.Close())
	}
	_ = json.NewEncoder(jobs).Encode(plan) // a worker that is gone shows in its first job
	return w, nil
}

// run has the worker make one attempt. If ctx ends meanwhile, the worker is interrupted.
func (w *workerProcess) run(ctx context.Context, job worker.Job, notify func(worker.Message)) (results.Result, error) {
	defer context.AfterFunc(ctx, func() {
		w.process.Signal(syscall.SIGTERM)
		w.awaitExit()
	})()
	// A worker ends a spec that hangs. This ends a worker that does.
	defer time.AfterFunc(w.timeout+w.timeout/3, w.kill).Stop()
	dog := newWatchdog(silenceLimit, w.kill)
	defer dog.stop()
	for err := json.NewEncoder(w.jobs).Encode(job); err == nil; {
		var message worker.Message
		if err = w.decoder.Decode(&message); err != nil {
			break
		}
		// Showing a message may block, as on a terminal after Ctrl-S, and that is not the worker's silence.
		dog.feed(func() {
			if !message.Heartbeat {
				notify(message)
			}
		})
		if message.Result != nil {
			return *message.Result, nil
		}
	}
	if dog.bit() {
		return results.Result{}, fmt.Errorf("plumbline's worker was silent for %s, and was replaced", silenceLimit)
	}
	w.awaitExit()
	return results.Result{}, w.process.ExitError()
}

// dismiss ends the worker. Its log stays only if something, such as a spec's print or a crash, was written to it.
func (w *workerProcess) dismiss() {
	w.jobs.Close()
	w.awaitExit()
	w.messages.Close()
	_ = w.evidence.Seal(w.log) // the results' next save reports a full disk
	if info, err := os.Stat(w.evidence.Path(w.log)); err == nil && info.Size() == 0 {
		_ = os.Remove(w.evidence.Path(w.log))
	}
}

func (w *workerProcess) awaitExit() {
	select {
	case <-w.process.Done():
	case <-time.After(stopTimeout):
		w.kill()
	}
}

// kill first wakes the worker's children, which may be frozen with it. Among them are the guards that end its clusters.
func (w *workerProcess) kill() {
	children, _ := (&ps.Process{Pid: int32(w.process.PID())}).Children() // it may have none
	for _, child := range children {
		_ = child.Resume()
	}
	w.process.Kill()
}
