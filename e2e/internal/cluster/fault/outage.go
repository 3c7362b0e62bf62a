package fault

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// Outage fails some of Karpenter's writes for a while. It is over until it is begun.
type Outage struct {
	mu     sync.Mutex
	clock  *clock.Clock
	until  time.Time
	chance *rand.Rand
}

// Begin has every other write fail, on average, for so long. It replaces an outage that is under way.
func (o *Outage) Begin(on *clock.Clock, lasting time.Duration, seed uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clock = on
	o.until, o.chance = o.clock.Now().Add(lasting), rand.New(rand.NewPCG(seed, 0))
}

// End ends it early.
func (o *Outage) End() { o.Begin(nil, 0, 0) }

// failure is how a request fails. A timeout comes after the write has been made, as the API server's own may.
type failure struct {
	code   int32
	reason metav1.StatusReason
}

var failures = []failure{
	{http.StatusInternalServerError, metav1.StatusReasonInternalError},
	{http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable},
	{http.StatusGatewayTimeout, metav1.StatusReasonTimeout},
}

func (o *Outage) draw() (_ failure, fails bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.clock.Now().Before(o.until) || o.chance.IntN(2) == 0 {
		return failure{}, false
	}
	return failures[o.chance.IntN(len(failures))], true
}

// Wrap returns a transport that suffers the outage. It spares the cloud, and the events by which a history is read.
func (o *Outage) Wrap(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodGet || r.UserAgent() == cloud.UserAgent || kube.Intent(r).Resource == "events" {
			return next.RoundTrip(r)
		}
		f, fails := o.draw()
		if !fails {
			return next.RoundTrip(r)
		}
		if f.reason == metav1.StatusReasonTimeout {
			if answer, err := next.RoundTrip(r); err == nil {
				answer.Body.Close()
			}
		} else if r.Body != nil {
			r.Body.Close()
		}
		return kube.Answer(r, metav1.Status{Status: metav1.StatusFailure, Code: f.code, Reason: f.reason, Message: "a seeded outage: " + string(f.reason)})
	})
}
