package selftest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/plumbline/plumbline/e2e/cluster/local"
	"github.com/plumbline/plumbline/kwok/aws"
)

// builtAWS fills the real cache, so that a test whose HOME is its own builds nothing.
var builtAWS = sync.OnceValue(func() error {
	cluster := local.NewProvider()
	if _, err := cluster.WithName(fmt.Sprintf("selftest-aws-%d", os.Getpid())).WithOpts(local.WithAWS()).Create(context.Background()); err != nil {
		return err
	}
	return cluster.Destroy(context.Background())
})

func newMachineForAWS(t *testing.T) *machine {
	t.Helper()
	m := newMachine(t)
	if runtime.GOOS != "linux" {
		t.Skip("reads the environment of another process")
	}
	m.Expect(builtAWS()).To(Succeed())
	return m
}

func (m *machine) environmentOf(program string, processes []*process.Process) []string {
	m.t.Helper()
	i := slices.IndexFunc(processes, func(p *process.Process) bool { return programOf(p) == program })
	m.Expect(i).NotTo(Equal(-1), "%s is running", program)
	env, err := processes[i].Environ()
	m.Expect(err).NotTo(HaveOccurred())
	return env
}

func TestTheCallersAWSNeverReachesTheController(t *testing.T) {
	m := newMachineForAWS(t)
	var visits atomic.Int32
	theirs := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	t.Cleanup(theirs.Close)
	home, consulted := t.TempDir(), filepath.Join(m.dir, "consulted")
	config := fmt.Sprintf("[default]\nregion = callers-region\nendpoint_url = %s\ncredential_process = touch %s\n", theirs.URL, consulted)
	m.Expect(os.Mkdir(filepath.Join(home, ".aws"), 0o700)).To(Succeed())
	m.Expect(os.WriteFile(filepath.Join(home, ".aws", "config"), []byte(config), 0o600)).To(Succeed())
	m.Expect(os.WriteFile(filepath.Join(home, ".aws", "credentials"), []byte("[default]\naws_access_key_id = callers-key\naws_secret_access_key = callers\n"), 0o600)).To(Succeed())
	example, err := filepath.Abs("../fixtures/examples/inflate-aws.yaml")
	m.Expect(err).NotTo(HaveOccurred())
	m.env = append(m.env, "EXAMPLE="+example, "HOME="+home, "AWS_CONFIG_FILE="+filepath.Join(home, ".aws", "config"),
		"AWS_PROFILE=callers-profile", "AWS_REGION=callers-region", "AWS_ACCESS_KEY_ID=callers-key", "AWS_SECRET_ACCESS_KEY=callers", "AWS_SESSION_TOKEN=callers",
		"AWS_ENDPOINT_URL="+theirs.URL, "AWS_ENDPOINT_URL_EC2="+theirs.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+theirs.URL,
		"AWS_CONTAINER_CREDENTIALS_FULL_URI="+theirs.URL, "HTTPS_PROXY="+theirs.URL)

	exports, _ := m.run(0, "up", "--provider", "aws", "--name", "play")
	stdout, _ := m.shell(0, exports+`kubectl apply -f "$EXAMPLE" && kubectl rollout status deployment/inflate --timeout=3m && kubectl get nodes -o jsonpath='{..providerID}'`)
	m.Expect(stdout).To(ContainSubstring("aws:///"+aws.Region), "the simulator, which accepts only its own key, launched the node")

	components := workingIn(t, filepath.Join(m.cache, "clusters", "play"))
	for _, program := range []string{"karpenter", "aws"} {
		m.Expect(m.environmentOf(program, components)).NotTo(ContainElement(Or(ContainSubstring("callers"), ContainSubstring(home), HaveSuffix(theirs.URL))))
	}
	for _, component := range components {
		connections, err := component.Connections()
		m.Expect(err).NotTo(HaveOccurred())
		for _, connection := range connections {
			m.Expect(connection.Laddr.IP).To(BeElementOf("127.0.0.1", ""), "an address of %s", programOf(component))
		}
	}
	m.Expect(visits.Load()).To(BeZero(), "requests to the caller's endpoints")
	m.Expect(consulted).NotTo(BeAnExistingFile())

	m.run(0, "down", "play")
	m.Expect(running(components)).To(BeEmpty())
}

func TestACallThatAWSCannotPlayErrsTheSpecByName(t *testing.T) {
	m := newMachineForAWS(t)
	session := m.startWaiting("--provider", "aws")
	var endpoint string
	for _, variable := range m.environmentOf("karpenter", m.descendants(session)) {
		if url, found := strings.CutPrefix(variable, "AWS_ENDPOINT_URL="); found {
			endpoint = url
		}
	}
	m.Expect(endpoint).To(HavePrefix("http://127.0.0.1:"))

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, endpoint, strings.NewReader("Action=CreateVpc&Version=2016-11-15"))
	m.Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+aws.AccessKeyID+"/20260101/"+aws.Region+"/ec2/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(response.Body.Close()).To(Succeed())
	m.Expect(response.StatusCode).To(Equal(http.StatusBadRequest))

	m.finish(session, 3)
	m.Expect(m.results()).To(ConsistOf(ended("passes-first", "passed", "^$"), ended("waits", "errored", "ec2:CreateVpc"), ended("passes-last", "passed", "^$")))
	m.Expect(m.read("results.json")).To(And(ContainSubstring(`"karpenter": "v1.15.0"`), ContainSubstring(`"core": "v1.15.0"`), ContainSubstring(`"provider": "aws"`)))
}
