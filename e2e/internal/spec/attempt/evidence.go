package attempt

import (
	"bytes"
	"context"
	"regexp"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube/metrics"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

// These outlast the timers by which Karpenter refreshes its metrics, and the invariants' lag.
const (
	gaugesFollow = 26 * time.Second
	seriesEnd    = 14 * time.Second
)

// catchUp brings the history up to the spec's end, with a whole scrape.
func (a *Attempt) catchUp(ctx context.Context) error {
	scrape, err := a.scrape(ctx)
	if scrape != nil {
		a.Recorder.Add(history.Record{Time: a.Clock.Now(), Metrics: string(scrape)})
	}
	return err
}

// scrapeAfter gives the invariants a scrape of a cluster at rest. Only on the virtual clock is that worth a wait.
func (a *Attempt) scrapeAfter(ctx context.Context, rest time.Duration) error {
	if a.Clock != nil {
		if err := a.Clock.Rest(ctx, rest); err != nil {
			return err
		}
	}
	scrape, err := a.scrape(ctx)
	if scrape != nil {
		a.Recorder.Add(history.Record{Time: a.Clock.Now(), Scrape: string(metrics.Essentials(scrape))})
	}
	return err
}

// scrape catches up first, and returns nil if there are no metrics to be had.
func (a *Attempt) scrape(ctx context.Context) ([]byte, error) {
	if _, err := a.Recorder.Sync(ctx); err != nil || a.KarpenterStopped() || !a.Lacks.Supports(capability.Metrics) {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, housekeepingTimeout)
	defer cancel()
	scrape, err := a.Cluster.KarpenterMetrics(ctx)
	if err != nil {
		return nil, err
	}
	return a.Isolation.RedactMetrics(scrape), nil
}

// recovered matches how controller-runtime, net/http, fmt and zap report a panic that they have caught.
var recovered = regexp.MustCompile(`Observed a panic|http: panic serving|PANIC=`)

// longestPanic keeps the message and the first frames of a stack.
const longestPanic = 2000

// notePanics records the first panic in Karpenter's log. Each retry would only repeat it.
func (a *Attempt) notePanics(ctx context.Context) error {
	if a.Config.Logs == nil || a.Isolation.Shared() {
		return nil
	}
	log, err := a.Config.Logs.Karpenter(context.WithoutCancel(ctx))
	if found := recovered.FindIndex(log); found != nil {
		line, _, _ := bytes.Cut(log[bytes.LastIndexByte(log[:found[0]], '\n')+1:], []byte("\n"))
		a.Recorder.Add(history.Record{Time: a.Clock.Now(), Panic: string(line[:min(len(line), longestPanic)])})
	}
	return err
}
