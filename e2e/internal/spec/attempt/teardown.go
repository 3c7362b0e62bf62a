package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/realnode"
)

// settleTimeout outlasts Karpenter's slowest clean-up, the garbage collection that it runs every 2 minutes.
const settleTimeout = 150 * time.Second

// timePerLeftover lengthens that for each pod and claim that there is to delete.
const timePerLeftover = 200 * time.Millisecond

var errUnsettled = errors.New("the teardown did not settle")

// tearDown deletes the spec's objects as a user would, and waits for Karpenter to end the machines.
// What is left after the wait is for the leak invariant to judge, so that is not an error here.
func (a *Attempt) tearDown(ctx context.Context) error {
	if a.KarpenterStopped() {
		if err := a.StartKarpenter(ctx, a.Config.Settings); err != nil {
			return err
		}
	}
	if err := a.scrapeAfter(ctx, gaugesFollow); err != nil {
		return err
	}
	begun, err := a.Recorder.Sync(ctx)
	if err != nil {
		return err
	}
	a.Recorder.Add(history.Record{Time: begun.Time, Teardown: &history.Teardown{Version: begun.Version}})
	if err := a.removeFinalizers(ctx); err != nil {
		return err
	}
	for _, object := range a.inOrderOfRemoval() {
		if err := a.remove(ctx, object); err != nil {
			return err
		}
	}
	settled, err := a.awaitNoMachines(ctx)
	if err != nil {
		return err
	}
	a.Recorder.Add(history.Record{Time: settled.Time, Teardown: &history.Teardown{Settled: true, Version: settled.Version}})
	return a.scrapeAfter(ctx, seriesEnd)
}

// inOrderOfRemoval puts pools last, so that no drain meets a PDB. NodeClasses stay, as a
// provider needs them to end its machines, and so do CRDs, whose kinds the recorder may be watching.
func (a *Attempt) inOrderOfRemoval() []client.Object {
	a.mu.Lock()
	defer a.mu.Unlock()
	var first, last []client.Object
	for _, object := range slices.Backward(a.created) {
		switch kind := history.RefOf(object).Kind; {
		case kind == "NodePool" || kind == "NodeClaim":
			last = append(last, object)
		case !strings.HasSuffix(kind, "NodeClass") && kind != "CustomResourceDefinition":
			first = append(first, object)
		}
	}
	return append(first, last...)
}

func (a *Attempt) remove(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	options = append(options, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	// A conflict says that the name has passed to another object.
	if err := a.API.Delete(ctx, object, options...); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", history.RefOf(object), err)
	}
	return nil
}

// awaitNoMachines returns a moment at which there was none, or at which it gave up. Meanwhile it deletes what controllers
// have made: pods, whose grace periods may be long, and claims, so that no leak can be the garbage collector's.
func (a *Attempt) awaitNoMachines(ctx context.Context) (history.Mark, error) {
	deleted, limit := sets.New[types.UID](), max(a.Config.WaitLimit, settleTimeout)
	if err := a.Recorder.Wait(ctx, func(h *history.History) bool {
		limit += time.Duration(len(madeAndNotDeleted(h, deleted))) * timePerLeftover
		return true
	}); err != nil {
		return history.Mark{}, err
	}
	limited, cancel := a.Clock.WithTimeout(ctx, limit, errUnsettled)
	defer cancel()
	for {
		var due []client.Object
		err := a.Recorder.Wait(limited, func(h *history.History) bool {
			due = madeAndNotDeleted(h, deleted)
			return len(due) > 0 || noMachinesSince(h, nil)
		})
		if errors.Is(cmp.Or(err, context.Cause(limited)), errUnsettled) {
			return a.Recorder.Sync(ctx)
		} else if err != nil {
			return history.Mark{}, err
		}
		for _, object := range due {
			deleted.Insert(object.GetUID())
			if err := a.remove(ctx, object, client.GracePeriodSeconds(1)); err != nil {
				return history.Mark{}, err
			}
		}
		if len(due) > 0 {
			continue
		}
		// The watches may have lagged, and a launch may have been under way.
		now, err := a.Recorder.Sync(ctx)
		settled := false
		if err == nil {
			err = a.Recorder.Wait(ctx, func(h *history.History) bool {
				settled = noMachinesSince(h, &now)
				return true
			})
		}
		if settled || err != nil {
			return now, err
		}
	}
}

func madeAndNotDeleted(h *history.History, deleted sets.Set[types.UID]) (objects []client.Object) {
	for _, ref := range slices.Concat(h.Objects("Pod"), h.Objects("NodeClaim")) {
		if h.Latest(ref).Gone() || deleted.Has(ref.UID) {
			continue
		}
		meta := metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}
		if ref.Kind == "Pod" {
			objects = append(objects, &corev1.Pod{ObjectMeta: meta})
		} else {
			objects = append(objects, &karpv1.NodeClaim{ObjectMeta: meta})
		}
	}
	return objects
}

// noMachinesSince reports whether all claims, Nodes and instances are gone and, given a mark, were so by then.
func noMachinesSince(h *history.History, mark *history.Mark) bool {
	return !slices.ContainsFunc(slices.Concat(h.Objects("NodeClaim"), h.Objects("Node"), h.Objects("ConfigMap")), func(ref history.Ref) bool {
		latest := h.Latest(ref)
		if latest.Gone() && (mark == nil || latest.Version < mark.Version) {
			return false
		}
		labels := latest.Common().Labels
		return (ref.Kind != "ConfigMap" || labels[cloud.InstanceLabel] != "") && labels[realnode.Label] == ""
	})
}
