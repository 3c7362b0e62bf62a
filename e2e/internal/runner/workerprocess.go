package runner

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/internal/worker"
)

// stopTimeout is how long a worker gets to save its evidence and remove its cluster.
const stopTimeout = time.Minute

// workerProcess is this program, started again as a worker.
type workerProcess struct {
	process          *process.Process
	orders, messages *os.File
	decoder          *json.Decoder
	log              string
	timeout          time.Duration
}

func startWorker(group *process.Group, args []string, plan worker.Plan, lane int) (*workerProcess, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirOrders.Close()
	messages, theirMessages, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, orders.Close())
	}
	defer theirMessages.Close()

	cmd := exec.Command(self, args...)
	cmd.Env = append(cmd.Environ(), worker.RoleVariable+"=1")
	cmd.ExtraFiles = []*os.File{theirOrders, theirMessages}
	w := &workerProcess{orders: orders, messages: messages, decoder: json.NewDecoder(messages), timeout: plan.Timeout,
		log: filepath.Join(plan.Artifacts, report.WorkerLog(lane))}
	if w.process, err = group.Start("the worker", cmd, w.log); err != nil {
		return nil, errors.Join(err, orders.Close(), messages.Close())
	}
	_ = json.NewEncoder(orders).Encode(plan) // a worker that is gone shows in its first order
	return w, nil
}

// run has the worker make one attempt. If ctx ends meanwhile, the worker is interrupted.
func (w *workerProcess) run(ctx context.Context, order worker.Order, notify func(worker.Message)) (report.Result, error) {
	defer context.AfterFunc(ctx, func() {
		w.process.Signal(syscall.SIGTERM)
		w.awaitExit()
	})()
	// A worker ends a spec that hangs. This ends a worker that does.
	defer time.AfterFunc(w.timeout+w.timeout/3, w.process.Kill).Stop()
	for err := json.NewEncoder(w.orders).Encode(order); err == nil; {
		var message worker.Message
		if err = w.decoder.Decode(&message); err == nil {
			if notify(message); message.Result != nil {
				return *message.Result, nil
			}
		}
	}
	w.awaitExit()
	return report.Result{}, w.process.Obituary()
}

// dismiss ends the worker. Its log stays only if something, such as a spec's print or a crash, was written to it.
func (w *workerProcess) dismiss() {
	w.orders.Close()
	w.awaitExit()
	w.messages.Close()
	if info, err := os.Stat(w.log); err == nil && info.Size() == 0 {
		_ = os.Remove(w.log)
	}
}

func (w *workerProcess) awaitExit() {
	select {
	case <-w.process.Done():
	case <-time.After(stopTimeout):
		w.process.Kill()
	}
}
