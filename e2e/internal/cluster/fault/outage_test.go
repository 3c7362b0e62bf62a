package fault

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/kwok/cloud"
)

func TestAnOutageFailsOnlyKarpentersWritesAndOnlyWhileItLasts(t *testing.T) {
	g := NewWithT(t)
	const requests = 200
	var o Outage
	tally := func(agent, method, target string) (codes map[int]int, arrived int) {
		codes = map[int]int{}
		transport := o.Wrap(kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			arrived++
			return kube.Answer(r, metav1.Status{Code: http.StatusOK})
		}))
		for range requests {
			r := httptest.NewRequest(method, target, nil)
			r.Header.Set("User-Agent", agent)
			answer, err := transport.RoundTrip(r)
			g.Expect(err).NotTo(HaveOccurred())
			answer.Body.Close()
			codes[answer.StatusCode]++
		}
		return codes, arrived
	}
	expectSpared := func(agent, method, target string) {
		codes, _ := tally(agent, method, target)
		g.Expect(codes).To(Equal(map[int]int{http.StatusOK: requests}), "%s %s by %s", method, target, agent)
	}
	expectSpared("karpenter/v1", http.MethodPatch, "/api/v1/nodes/n")

	o.Begin(nil, time.Hour, 1)
	codes, arrived := tally("karpenter/v1", http.MethodPatch, "/api/v1/nodes/n")
	g.Expect(codes).To(HaveLen(1 + len(failures)))
	g.Expect(codes[http.StatusOK]).To(BeNumerically("~", requests/2, requests/8))
	g.Expect(arrived).To(Equal(codes[http.StatusOK]+codes[http.StatusGatewayTimeout]), "writes that were made")
	expectSpared("karpenter/v1", http.MethodGet, "/api/v1/nodes/n")
	expectSpared("karpenter/v1", http.MethodPost, "/api/v1/namespaces/default/events")
	expectSpared(cloud.UserAgent, http.MethodPost, "/api/v1/nodes")

	o.End()
	expectSpared("karpenter/v1", http.MethodPatch, "/api/v1/nodes/n")
}
