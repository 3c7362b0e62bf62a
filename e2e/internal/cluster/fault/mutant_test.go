package fault

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const (
	pools  = "/apis/karpenter.sh/v1/nodepools"
	claims = "/apis/karpenter.sh/v1/nodeclaims"
	// pool has a field that our types lack.
	pool = `{"kind":"NodePool","metadata":{"name":"p"},"spec":{"future":1,"weight":%s}}`
)

// exchange sends one request through a mutant, to a server with one answer. It returns what the server got, and what the client did.
func exchange(t *testing.T, name, agent, method, target, body, answer string) (received []string, _ string) {
	t.Helper()
	g := NewWithT(t)
	m, err := FindMutant(name)
	g.Expect(err).NotTo(HaveOccurred())
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("User-Agent", agent)
	response, err := m.Wrap(kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		sent, err := takeBody(r)
		received = append(received, strings.TrimSpace(r.Method+" "+r.URL.RequestURI()+" "+string(sent)))
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(answer))}, err
	})).RoundTrip(r)
	g.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	g.Expect(err).NotTo(HaveOccurred())
	return received, string(got)
}

func TestAnEditReachesEveryFormOfAnswerAndKeepsUnknownFields(t *testing.T) {
	stored, seen := fmt.Sprintf(pool, "5"), strings.Replace(pool, `,"weight":%s`, "", 1)
	for target, form := range map[string]string{
		pools + "/p":          `%s`,
		pools:                 `{"kind":"NodePoolList","metadata":{"resourceVersion":"9"},"items":[%s]}`,
		pools + "?watch=true": `{"type":"MODIFIED","object":%s}`,
	} {
		t.Run(target, func(t *testing.T) {
			_, got := exchange(t, "hide-weights", "karpenter/v1", http.MethodGet, target, "", fmt.Sprintf(form, stored))
			NewWithT(t).Expect(got).To(MatchJSON(fmt.Sprintf(form, seen)), target)
		})
	}
}

func TestRequestsAreChangedOnlyWhereTheFaultIs(t *testing.T) {
	const remove, add = `{"metadata":{"finalizers":null}}`, `{"metadata":{"finalizers":["karpenter.sh/termination"]}}`
	const entry, pod = "/api/v1/namespaces/n/configmaps/c", "/api/v1/namespaces/n/pods/p"
	for _, c := range []struct {
		mutant, agent, method, target, body string
		received                            []string
	}{
		{"drop-finalizer-removal", "karpenter/v1", "PATCH", claims + "/c", remove, []string{"PATCH " + claims + "/c?dryRun=All " + remove}},
		{"drop-finalizer-removal", "karpenter/v1", "PATCH", claims + "/c", add, []string{"PATCH " + claims + "/c " + add}},
		{"drop-finalizer-removal", "karpenter/v1", "PATCH", pools + "/p", remove, []string{"PATCH " + pools + "/p " + remove}},
		{"drop-node-finalizer", "karpenter/v1", "PATCH", "/api/v1/nodes/n", add, []string{"PATCH /api/v1/nodes/n " + remove}},
		{"evictions-as-deletes", "karpenter/v1", "POST", pod + "/eviction", "{}", []string{"DELETE " + pod}},
		{"duplicate-claims", "karpenter/v1", "POST", claims, "{}", []string{"POST " + claims + " {}", "POST " + claims + " {}"}},
		{"instances-never-end", cloud.UserAgent, "DELETE", entry, "{}", []string{"DELETE " + entry + "?dryRun=All"}},
		{"instances-never-end", "karpenter/v1", "DELETE", entry, "{}", []string{"DELETE " + entry + " {}"}},
		{NoMutant, "karpenter/v1", "GET", "/version", "", []string{"GET /version"}},
	} {
		t.Run(c.mutant+" "+c.method+" "+c.target, func(t *testing.T) {
			received, _ := exchange(t, c.mutant, c.agent, c.method, c.target, c.body, "{}")
			NewWithT(t).Expect(received).To(Equal(c.received), c.mutant)
		})
	}
}

func TestNamesAreUnique(t *testing.T) {
	NewWithT(t).Expect(lo.FindDuplicatesBy(Mutants(), func(m Mutant) string { return m.Name })).To(BeEmpty())
}
