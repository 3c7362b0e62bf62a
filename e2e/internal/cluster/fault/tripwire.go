package fault

import (
	"net/http"
	"sync"

	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// Tripwire counts the writes of Karpenter's process, its simulated cloud's included, and cuts it off after a chosen one.
// That write is made, and neither it nor any later request is answered, so the process may as well have died at that moment.
type Tripwire struct {
	mu            sync.Mutex
	writes, after int
}

// Set starts the count afresh, to trip after so many writes. With 0 it never does.
func (t *Tripwire) Set(after int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writes, t.after = 0, after
}

// Count returns the writes so far, and whether the wire has tripped.
func (t *Tripwire) Count() (writes int, tripped bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.writes, t.tripped()
}

func (t *Tripwire) tripped() bool { return t.after > 0 && t.writes >= t.after }

func (t *Tripwire) pass(isWrite bool) (sent, answered bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sent = !t.tripped()
	if sent && isWrite {
		t.writes++
	}
	return sent, !t.tripped()
}

// Wrap returns a transport that has the wire. Events change nothing, so they do not count.
func (t *Tripwire) Wrap(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		sent, answered := t.pass(r.Method != http.MethodGet && kube.Intent(r).Resource != "events")
		if answered {
			return next.RoundTrip(r)
		}
		if !sent {
			// A server notices that its client has gone only once it has read the request.
			_, _ = takeBody(r)
		} else if answer, err := next.RoundTrip(r); err == nil {
			answer.Body.Close()
		}
		<-r.Context().Done()
		return nil, r.Context().Err()
	})
}
