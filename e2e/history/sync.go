package history

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	syncTimeout = time.Minute
	// syncTimePerRecord lengthens the wait in a large cluster, whose lists are long and whose watches lag.
	syncTimePerRecord = 5 * time.Millisecond
)

// snapshot is a consistent list of one kind, against which its watch is checked.
type snapshot struct {
	kindWatch *kindWatch
	version   uint64
	newest    uint64
	present   sets.Set[types.UID]
}

// Sync waits until the history holds everything that happened before the call, and returns a mark for that moment.
func (r *Recorder) Sync(ctx context.Context) (Mark, error) {
	now := Mark{Time: r.Clock().Now(), between: true}
	r.mu.Lock()
	limit := (syncTimeout + time.Duration(len(r.history.records))*syncTimePerRecord).Round(time.Second)
	r.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: the recorder did not catch up in %s", ErrGap, limit))
	defer cancel()

	snapshots, err := r.takeSnapshots(ctx)
	if err != nil {
		return Mark{}, fmt.Errorf("catching up with the API server: %w", err)
	}
	if err := r.probeAuditLog(ctx); err != nil {
		return Mark{}, fmt.Errorf("catching up with the audit log: %w", err)
	}
	if err := r.catchUpWithAWS(ctx); err != nil {
		return Mark{}, err
	}
	for _, c := range snapshots {
		// An object that came and went before the snapshot is in no list, but its creation is in the audit log.
		r.update(func() { c.newest = max(c.newest, c.kindWatch.created) })
		if err := r.Wait(ctx, c.matchedBy); err != nil {
			return Mark{}, fmt.Errorf("catching up with the watch of %s: %w", c.kindWatch.kind, err)
		}
		if r.options.AuditLog != "" {
			r.update(func() { c.kindWatch.synced = max(c.kindWatch.synced, c.version) })
		}
		if !c.kindWatch.apart {
			now.Version = max(now.Version, c.version+1)
		}
	}
	return now, nil
}

// matchedBy reports whether the watch has delivered the snapshot's newest version, and the end of each object that it lacks.
func (c *snapshot) matchedBy(h *History) bool {
	return c.kindWatch.reached >= c.newest && !slices.ContainsFunc(h.Objects(c.kindWatch.kind), func(ref Ref) bool {
		latest := h.Latest(ref)
		return !latest.Gone() && latest.Version <= c.version && !c.present.Has(ref.UID)
	})
}

func (r *Recorder) takeSnapshots(ctx context.Context) ([]*snapshot, error) {
	r.mu.Lock()
	watches := slices.Collect(maps.Values(r.watches))
	r.mu.Unlock()
	snapshots := make([]*snapshot, len(watches))
	group, ctx := errgroup.WithContext(ctx)
	for i, f := range watches {
		group.Go(func() (err error) {
			snapshots[i], err = r.takeSnapshot(ctx, f)
			return err
		})
	}
	return snapshots, group.Wait()
}

func (r *Recorder) takeSnapshot(ctx context.Context, f *kindWatch) (*snapshot, error) {
	body, err := r.api.Get().AbsPath(f.path).
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var list metav1.PartialObjectMetadataList
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	c := &snapshot{kindWatch: f, present: sets.New[types.UID]()}
	for _, item := range list.Items {
		version, err := strconv.ParseUint(item.ResourceVersion, 10, 64)
		if err != nil {
			return nil, err
		}
		c.newest = max(c.newest, version)
		c.present.Insert(item.UID)
	}
	c.version, err = strconv.ParseUint(list.ResourceVersion, 10, 64)
	return c, err
}

// probeAuditLog sends a request that changes nothing, and waits for it to come back through the log.
func (r *Recorder) probeAuditLog(ctx context.Context) error {
	if r.options.AuditLog == "" {
		return nil
	}
	name := "plumbline-probe-" + string(uuid.NewUUID())
	r.update(func() { r.probes[name] = false })
	err := r.api.Delete().AbsPath("/api/v1/namespaces/default/configmaps", name).Param("dryRun", metav1.DryRunAll).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return r.Wait(ctx, func(*History) bool { return r.probes[name] })
}
