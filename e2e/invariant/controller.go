package invariant

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
)

// A failing reconcile is retried after 5 ms, and then after twice as long each time, so it writes 11 times in 10 s. A few controllers share an object.
const (
	spinWindow = 10 * time.Second
	spinWrites = 50
)

// A controller looks at an object when something changes, and otherwise at most once a second. These leave a wide margin.
const (
	reconcilesPerChange = 20
	reconcilesPerSecond = 5
	spareReconciles     = 100
)

// writes counts Karpenter's requests for each object that nobody else has written since.
type writes map[history.Ref]*burst

type burst struct {
	since    time.Time
	count    int
	reported bool
}

func (r *run) judgeWriteRate(request *history.Request) {
	name := withoutUID(request.Object)
	b := r.writes[name]
	switch {
	case request.User != history.KarpenterUser || name.Name == "":
		delete(r.writes, name)
		return
	case b == nil:
		b = &burst{since: r.now}
		r.writes[name] = b
	case r.now.Sub(b.since) > spinWindow:
		b.since, b.count = r.now, 0
	}
	if b.count++; b.count > spinWrites && !b.reported {
		b.reported = true
		r.report(r.at, NoSpin, request.Object, fmt.Sprintf("to be written at most %d times in %s while nobody else changes it", spinWrites, spinWindow),
			fmt.Sprintf("Karpenter sent it %d requests in %.1fs, the last a %s answered with %d", b.count, r.now.Sub(b.since).Seconds(), request.Verb, request.Code))
	}
}

// judgeReconciles takes how often each controller has run since the previous scrape.
func (r *run) judgeReconciles(runs map[string]float64) {
	elapsed := r.now.Sub(r.scrapedAt)
	changes := r.changes - r.changesAtScrape
	allowed := spareReconciles + reconcilesPerChange*float64(changes) + reconcilesPerSecond*elapsed.Seconds()*float64(1+max(len(r.existing), r.objectsAtScrape))
	for _, controller := range slices.Sorted(maps.Keys(runs)) {
		if runs[controller] > allowed && !r.partial {
			r.reportSentence(r.at, NoSpin, r.class, fmt.Sprintf("the controller %s to run only for a change or a timer", controller),
				fmt.Sprintf("it ran %.0f times in %.1fs, in which objects changed %d times", runs[controller], elapsed.Seconds(), changes))
		}
	}
}

// reportPanic reports once, as the log and a metric may tell of the same one. The log says more, and comes last.
func (r *run) reportPanic(observed string) {
	r.found = slices.DeleteFunc(r.found, func(f finding) bool { return f.Invariant == NoPanic })
	r.reportSentence(r.at, NoPanic, r.class, "Karpenter never to panic, even if it recovers", observed)
}
