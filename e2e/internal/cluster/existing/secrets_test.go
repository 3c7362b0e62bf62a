package existing

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func kubeconfigWith(cluster, users string) string {
	return fmt.Sprintf("current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\nclusters: [{name: c, cluster: {%s}}]\nusers: [%s]\n", cluster, users)
}

func TestBadKubeconfigIsNotQuoted(t *testing.T) {
	const server, user = `server: "https://a.invalid"`, "{name: u, user: {token: sesame}}"
	for name, test := range map[string]struct{ content, complaint string }{
		"a repeated user":        {kubeconfigWith(server, user+", "+user), `more than one user named "u"`},
		"a repeated cluster":     {kubeconfigWith(`server: "https://u:sesame@a.invalid"}}, {name: c, cluster: {`, user), `more than one cluster named "c"`},
		"a token like an alias":  {kubeconfigWith(server, "{name: u, user: {token: *sesame}}"), "not a kubeconfig"},
		"a mapping for a key":    {kubeconfigWith(server, "{name: u, user: {{token: sesame}: 1}}"), "not a kubeconfig"},
		"a list for a token":     {kubeconfigWith(server, "{name: u, user: {token: [sesame]}}"), "token has a value of the wrong type"},
		"a key that is not data": {kubeconfigWith(server, "{name: u, user: {client-key-data: sesame!}}"), "not base64"},
		"a quote left open":      {kubeconfigWith(server, `{name: u, user: {token: "sesame}}`), `line \d+ is not valid YAML`},
		"a password with a hash": {kubeconfigWith(`server: "https://u:sesame#1@a.invalid"`, user), "its server is not a valid URL"},
		"a password as a port":   {kubeconfigWith(`server: "https://u:1/sesame@a.invalid"`, user), "its server is not a valid URL"},
		"no scheme":              {kubeconfigWith(`server: "u:sesame@a.invalid"`, user), "its server is not a valid URL"},
		"a proxy's password":     {kubeconfigWith(server+`, proxy-url: "ftp://u:sesame@a.invalid"`, user), "its proxy-url is not a valid URL"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(ReadAccess(file(t, test.content), "")).Error().To(MatchError(And(MatchRegexp(test.complaint), Not(ContainSubstring("sesame")))))
		})
	}
}

func TestPasswordInTheServersURLIsSentAndNotQuoted(t *testing.T) {
	g, sent := NewWithT(t), make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent <- r.Header.Get("Authorization")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	o := options(t)
	o.Kubeconfig = file(t, kubeconfigWith(fmt.Sprintf("server: %q", strings.Replace(server.URL, "//", "//me:sesame@", 1)), "{name: u, user: {}}"))
	plan, err := o.Read()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(plan.Probe(t.Context())).To(MatchError(And(ContainSubstring("the cluster at "+server.URL+" does not answer"), Not(ContainSubstring("sesame")))))
	g.Expect(sent).To(Receive(Equal("Basic " + base64.StdEncoding.EncodeToString([]byte("me:sesame")))))
}

func TestMessagesLoseTheUsersObjects(t *testing.T) {
	isolation := newTestShared(t)
	isolation.plan.AllowOtherPools = true
	for message, want := range map[string]string{
		`Failed to schedule pod, incompatible with nodepool "theirs", did not tolerate a=b:NoSchedule`: "Failed to schedule pod " + withheld,
		"Not all pods would schedule, default/theirs => did not tolerate taint (taint=a=b)":            "Not all pods would schedule " + withheld,
		"0/3 nodes are available: 1 node(s) had untolerated taint {team: theirs}.":                     "0/3 nodes are available: 1 node(s) had untolerated taint {withheld}.",
		`Pod has "karpenter.sh/do-not-disrupt" annotation (Pod=kube-system/theirs)`:                    `Pod has "karpenter.sh/do-not-disrupt" annotation (Pod=withheld)`,
		`pdb "3scale/theirs" prevents pod evictions`:                                                   `pdb "withheld" prevents pod evictions`,
		`pdb "plumbline-x/ours" prevents pod evictions`:                                                `pdb "plumbline-x/ours" prevents pod evictions`,
		"Pod should schedule on: nodeclaim/plumbline-x-pool-abcde, node/ip-10-0-0-1":                   "Pod should schedule on: nodeclaim/plumbline-x-pool-abcde, node/ip-10-0-0-1",
	} {
		t.Run(want, func(t *testing.T) {
			NewWithT(t).Expect(isolation.Redact(message)).To(Equal(want))
		})
	}
}
