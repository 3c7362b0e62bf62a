package api

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

const (
	// machinesTimeout bounds a call of [Machines], and so how long a reset may have to wait.
	machinesTimeout = 30 * time.Second
	endRetry        = 500 * time.Millisecond
)

// instance replaces its maps and slices rather than change them, so a copy may be read without the lock.
type instance struct {
	aws.Instance
	tenancy string
	// starting hides it from all but its reservation while its launch may still be undone.
	starting bool
	gone     chan struct{}
}

func (w *world) launched() []*instance {
	return lo.Reject(w.instances, func(i *instance, _ int) bool { return i.starting })
}

func (w *world) instance(id string) (*instance, bool) {
	return lo.Find(w.instances, func(i *instance) bool { return i.ID == id && !i.starting })
}

// admit gives an instance its id and its place. [world.start] must follow.
func (w *world) admit(i instance) *instance {
	i.ID, i.State, i.starting, i.gone = newInstanceID(), aws.Running, true, make(chan struct{})
	w.instances = append(w.instances, &i)
	return &i
}

// start boots all of these instances or none.
func (w *world) start(ctx context.Context, instances []*instance) error {
	for n, i := range instances {
		boot := Boot{Instance: i.Instance, Type: w.offered[i.Type], NoNode: w.account.NoNodes, NoDevicePlugin: w.account.NoDevicePlugin, Time: w.account.BootTime}
		if err := w.inCluster(ctx, func(ctx context.Context) error { return w.machines.Start(ctx, boot) }); err != nil {
			w.instances = lo.Without(w.instances, instances...)
			// The one that failed may have got part of the way.
			for _, started := range instances[:n+1] {
				w.shutDown(started)
			}
			return fmt.Errorf("starting a %s: %w", i.Type, err)
		}
	}
	for _, i := range instances {
		i.starting = false
	}
	return nil
}

// inCluster does work without the lock, and to its end even if the caller has gone.
func (w *world) inCluster(ctx context.Context, work func(context.Context) error) (err error) {
	if w.over() {
		return errReset
	}
	w.busy.Add(1)
	w.unlocked(func() {
		defer w.busy.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), machinesTimeout)
		defer cancel()
		err = work(ctx)
	})
	if w.over() {
		return errReset
	}
	return err
}

// shutDown has a running instance terminate in the background.
func (w *world) shutDown(i *instance) {
	if i.State == aws.Running {
		i.State = aws.ShuttingDown
		go w.finish(i)
	}
}

func (w *world) finish(i *instance) {
	w.lock()
	defer w.mu.Unlock()
	for {
		ending := i.Instance
		err := w.inCluster(context.Background(), func(ctx context.Context) error { return w.machines.End(ctx, ending) })
		if err == nil {
			i.State, i.Reservation = aws.Terminated, ""
			close(i.gone)
			return
		}
		if w.over() {
			return
		}
		w.log.Printf("%s ending %s failed, and is tried again: %v", timestamp(time.Now()), i.ID, err)
		w.unlocked(func() { time.Sleep(endRetry) })
	}
}
