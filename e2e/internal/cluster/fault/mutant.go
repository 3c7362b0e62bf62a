package fault

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// NoMutant goes through the proxy and changes nothing. It shows that the proxy alone fails no spec.
const NoMutant = "none"

// Mutant is one seeded fault. A spec that still passes is too weak.
type Mutant struct {
	Name string `json:"name"`
	// Fault says what then goes wrong.
	Fault string `json:"fault"`
	// InProvider says that it changes the simulated cloud's requests, and not the controllers'.
	InProvider bool `json:"inProvider,omitempty"`

	resource  string
	intercept interceptor
	// scraped changes Karpenter's metrics instead.
	scraped func([]byte) []byte
}

// Scraped returns a scrape as the mutant leaves it.
func (m Mutant) Scraped(scrape []byte) []byte {
	if m.scraped == nil {
		return scrape
	}
	return m.scraped(scrape)
}

// interceptor answers a request for the mutant's resource, with the help of the API server behind next.
type interceptor func(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error)

// FindMutant returns the mutant of this name.
func FindMutant(name string) (Mutant, error) {
	if m, found := lo.Find(Mutants(), func(m Mutant) bool { return m.Name == name }); found {
		return m, nil
	}
	return Mutant{}, fmt.Errorf("there is no mutant %q; valid choices: %s", name, strings.Join(lo.Map(Mutants(), func(m Mutant, _ int) string { return m.Name }), ", "))
}

// Wrap returns a transport that has the fault.
func (m Mutant) Wrap(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		intent := kube.Intent(r)
		if m.intercept == nil || intent.Resource != m.resource || m.InProvider != (r.UserAgent() == cloud.UserAgent) {
			return next.RoundTrip(r)
		}
		return m.intercept(r.Clone(r.Context()), intent, next)
	})
}
