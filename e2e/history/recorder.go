package history

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// ErrGap says that a history may have missed something, so that no verdict can rest on it.
var ErrGap = errors.New("the history has a gap")

// alwaysWatched are the kinds in every history. ConfigMaps hold the instance ledger.
var alwaysWatched = []schema.GroupVersionKind{
	{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"},
	{Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim"},
	{Group: "karpenter.kwok.sh", Version: "v1alpha1", Kind: "KWOKNodeClass"},
	{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
	{Version: "v1", Kind: "Node"},
	{Version: "v1", Kind: "Pod"},
	{Version: "v1", Kind: "Event"},
	{Version: "v1", Kind: "ConfigMap"},
}

// Recorder fills a [History] from watches and the audit log.
type Recorder struct {
	api    rest.Interface
	mapper meta.RESTMapper
	// recording ends with Stop, or with a gap as its cause.
	recording context.Context
	end       context.CancelCauseFunc
	running   sync.WaitGroup

	mu      sync.Mutex
	history *History
	feeds   map[schema.GroupResource]*feed
	// probes holds the audit probes that have been sent, and whether the log has shown them.
	probes  map[string]bool
	changed chan struct{}
}

// NewRecorder starts recording. The API server must write the audit log at auditLog, with [AuditPolicy].
func NewRecorder(ctx context.Context, config *rest.Config, auditLog string) (*Recorder, error) {
	config = kube.Unthrottled(config)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	r := newRecorder(ctx, discoveryClient.RESTClient(), mapper)
	for _, kind := range alwaysWatched {
		if err == nil {
			err = r.Watch(ctx, kind)
		}
	}
	if err == nil {
		err = r.tailAuditLog(auditLog)
	}
	if err != nil {
		r.Stop()
		return nil, err
	}
	return r, nil
}

func newRecorder(ctx context.Context, api rest.Interface, mapper meta.RESTMapper) *Recorder {
	r := &Recorder{
		api: api, mapper: mapper,
		history: New(time.Now()), feeds: map[schema.GroupResource]*feed{}, probes: map[string]bool{}, changed: make(chan struct{}),
	}
	r.recording, r.end = context.WithCancelCause(context.WithoutCancel(ctx))
	return r
}

// Stop ends the recording and returns the history.
func (r *Recorder) Stop() *History {
	r.end(errors.New("the recorder was stopped"))
	r.running.Wait()
	return r.history
}

// Add puts a record of the caller's own into the history.
func (r *Recorder) Add(record Record) {
	r.update(func() { r.history.Append(record) })
}

// Wait calls done, at once and then after every new record, until it returns true.
// The history does not change during a call, and must not be kept beyond it.
func (r *Recorder) Wait(ctx context.Context, done func(*History) bool) error {
	for {
		if r.recording.Err() != nil {
			return context.Cause(r.recording)
		}
		finished, changed := r.inspect(done)
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-r.recording.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (r *Recorder) inspect(done func(*History) bool) (bool, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return done(r.history), r.changed
}

func (r *Recorder) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

// run follows one source until the recording ends. A source that fails leaves a gap.
func (r *Recorder) run(source string, follow func(context.Context) error) {
	r.running.Go(func() {
		r.end(fmt.Errorf("%w: %s: %w", ErrGap, source, follow(r.recording)))
	})
}
