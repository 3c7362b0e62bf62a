package history

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// ErrGap says that a history may have missed something, so that no verdict can rest on it.
var ErrGap = errors.New("the history has a gap")

// Recorder fills a [History] from watches and the audit log.
type Recorder struct {
	api     rest.Interface
	mapper  meta.RESTMapper
	options Options
	// recording ends with Stop, or with a gap as its cause.
	recording context.Context
	end       context.CancelCauseFunc
	running   sync.WaitGroup

	mu      sync.Mutex
	history *History
	// scope is nil if everything is recorded.
	scope   *scope
	watches map[schema.GroupResource]*kindWatch
	// probes holds the audit probes that have been sent, and whether the log has shown them.
	probes  map[string]bool
	changed chan struct{}
	// awsCalls counts the simulator's calls that have been read.
	awsCalls int

	// calls are those that have been recorded. Only the reader of the audit log uses it.
	calls map[Call]bool
}

func newRecorder(ctx context.Context, api rest.Interface, mapper meta.RESTMapper, options Options) *Recorder {
	r := &Recorder{
		api: api, mapper: mapper, options: options, calls: map[Call]bool{},
		history: New(options.Clock.Now()), watches: map[schema.GroupResource]*kindWatch{}, probes: map[string]bool{}, changed: make(chan struct{}),
	}
	r.history.Unaudited, r.history.Shared, r.history.Virtual = options.AuditLog == "", options.Shared, options.Clock != nil
	if options.Includes != nil {
		r.scope = newScope(options.Includes)
	}
	r.recording, r.end = context.WithCancelCause(context.WithoutCancel(ctx))
	return r
}

// Clock gives the records their times.
func (r *Recorder) Clock() *clock.Clock { return r.options.Clock }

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

// SetRelease fills in [History.Release].
func (r *Recorder) SetRelease(release string) {
	r.update(func() { r.history.Release = release })
}

// SetUpgradedFrom fills in [History.UpgradedFrom].
func (r *Recorder) SetUpgradedFrom(release string) {
	r.update(func() { r.history.UpgradedFrom = release })
}

// observe puts a change or request into the history, as far as it is in scope. The caller holds the lock.
func (r *Recorder) observe(record Record) {
	if r.scope == nil {
		r.history.Append(record)
		return
	}
	for _, passed := range r.scope.pass(record) {
		r.history.Append(passed)
	}
}

// Wait calls done, at once and then whenever there are new records, until it returns true.
// The history does not change during a call, and must not be kept beyond it.
func (r *Recorder) Wait(ctx context.Context, done func(*History) bool) error {
	for {
		if r.recording.Err() != nil {
			return context.Cause(r.recording)
		}
		finished, changed, pause := r.inspect(done)
		if finished {
			return nil
		}
		paused := r.Clock().Now().Add(pause)
		select {
		case <-changed:
			_ = r.Clock().Sleep(ctx, -r.Clock().Since(paused)) // the next round sees a context that has ended
		case <-r.recording.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Nothing is recorded while a wait reads the history, which is slow if it is large. So the wait then pauses for a multiple of that time.
const (
	largeHistory = 10_000
	pauseFactor  = 20
	longestPause = time.Second
)

func (r *Recorder) inspect(done func(*History) bool) (finished bool, changed <-chan struct{}, pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	began := time.Now()
	finished = done(r.history)
	if len(r.history.records) > largeHistory {
		pause = min(pauseFactor*time.Since(began), longestPause)
	}
	return finished, r.changed, pause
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
