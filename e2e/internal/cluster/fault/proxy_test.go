package fault_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/cluster/fault"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// echoing answers every request with its path, and counts them.
func echoing(sent *atomic.Int32) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		sent.Add(1)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(r.URL.Path))}, nil
	})
}

// sending gives the answer once it has come, or once the context has ended.
func sending(ctx context.Context, through http.RoundTripper, method, path string) <-chan string {
	answered := make(chan string, 1)
	go func() {
		answer, err := through.RoundTrip(httptest.NewRequestWithContext(ctx, method, path, nil))
		if err == nil {
			defer answer.Body.Close()
			answered <- string(lo.Must(io.ReadAll(answer.Body)))
		}
	}()
	synctest.Wait()
	return answered
}

func TestAHoldKeepsBackOneWatchUntilItsRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, holds := NewWithT(t), &fault.Holds{}
		through := holds.Wrap(echoing(&atomic.Int32{}))
		holds.Hold("pods")
		pods := sending(t.Context(), through, http.MethodGet, "/api/v1/pods?watch=true")
		g.Expect(pods).NotTo(Receive())
		g.Expect(sending(t.Context(), through, http.MethodGet, "/api/v1/nodes?watch=true")).To(Receive())
		g.Expect(sending(t.Context(), through, http.MethodGet, "/api/v1/pods")).To(Receive())
		holds.Release("pods")
		synctest.Wait()
		g.Expect(pods).To(Receive(Equal("/api/v1/pods")))
	})
}

func TestATripwireMakesTheLastWriteAndAnswersNothingMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, wire, sent := NewWithT(t), &fault.Tripwire{}, &atomic.Int32{}
		through := wire.Wrap(echoing(sent))
		wire.Set(2)
		g.Expect(sending(t.Context(), through, http.MethodPatch, "/api/v1/nodes/a")).To(Receive())
		g.Expect(sending(t.Context(), through, http.MethodPost, "/api/v1/namespaces/a/events")).To(Receive())
		g.Expect(sending(t.Context(), through, http.MethodPatch, "/api/v1/nodes/b")).NotTo(Receive())
		g.Expect(sending(t.Context(), through, http.MethodGet, "/api/v1/nodes")).NotTo(Receive())
		g.Expect(sent.Load()).To(BeEquivalentTo(3))
		writes, tripped := wire.Count()
		g.Expect(writes).To(Equal(2))
		g.Expect(tripped).To(BeTrue())
		wire.Set(0)
		g.Expect(sending(t.Context(), through, http.MethodPatch, "/api/v1/nodes/c")).To(Receive())
	})
}
