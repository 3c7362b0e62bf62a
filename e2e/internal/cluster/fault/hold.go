package fault

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// Holds keeps back the events of Karpenter's watches. None is lost or reordered.
type Holds struct {
	mu sync.Mutex
	// held has a channel for each resource, which its release closes.
	held map[string]chan struct{}
}

// Hold keeps back the events of a resource, such as pods, until its release.
func (h *Holds) Hold(resource string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.held[resource] == nil {
		h.held = lo.Assign(h.held, map[string]chan struct{}{resource: make(chan struct{})})
	}
}

// Release lets a resource's events through, if they were held.
func (h *Holds) Release(resource string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if released := h.held[resource]; released != nil {
		close(released)
		delete(h.held, resource)
	}
}

func (h *Holds) await(ctx context.Context, resource string) {
	h.mu.Lock()
	released := h.held[resource]
	h.mu.Unlock()
	if released != nil {
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
}

// Wrap returns a transport whose watches obey the holds.
func (h *Holds) Wrap(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		answer, err := next.RoundTrip(r)
		if intent := kube.Intent(r); err == nil && intent.Verb == "watch" {
			answer.Body = heldWatch{answer.Body, func() { h.await(r.Context(), intent.Resource) }}
		}
		return answer, err
	})
}

type heldWatch struct {
	io.ReadCloser
	await func()
}

func (w heldWatch) Read(p []byte) (int, error) {
	defer w.await()
	return w.ReadCloser.Read(p)
}
