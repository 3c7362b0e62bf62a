package selftest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// host is a cluster from `plumbline up` that holds a user's objects.
type host struct {
	*machine
	exports, kubeconfig, auditLog string
	// flags run specs on it with all that it offers, and beside the user's pool.
	flags  []string
	before map[string]string
	// audited is the size of the audit log before any run.
	audited int
}

func newHost(t *testing.T) *host {
	t.Helper()
	h := &host{machine: newMachine(t)}
	testdata, err := filepath.Abs("testdata")
	h.Expect(err).NotTo(HaveOccurred())
	h.env = append(h.env, "TESTDATA="+testdata)
	var hint string
	h.exports, hint = h.run(0, "up")
	offered := regexp.MustCompile(`--cluster existing --kubeconfig (\S+) --audit-log (\S+).*`).FindStringSubmatch(hint)
	h.kubeconfig, h.auditLog = offered[1], offered[2]
	provider := filepath.Join(testdata, "provider.yaml")
	h.flags = append(strings.Fields(offered[0]), "--node-class", provider, "--node-pool", provider, "--allow-other-nodepools")

	h.kubectl(`apply -f "$TESTDATA/bystanders.yaml"`)
	h.kubectl("rollout status deployment/app --timeout=3m")
	h.kubectl("wait nodeclaims --all --for=condition=Ready --timeout=3m")
	h.before, h.audited = h.objects(), len(h.readAuditLog())
	return h
}

func (h *host) kubectl(args string) string {
	h.t.Helper()
	stdout, _ := h.shell(0, h.exports+"kubectl "+args)
	return stdout
}

func (h *host) runArgs(args ...string) []string {
	return append(append([]string{"run"}, h.flags...), args...)
}

func (h *host) readAuditLog() string {
	h.t.Helper()
	log, err := os.ReadFile(h.auditLog)
	h.Expect(err).NotTo(HaveOccurred())
	return string(log)
}

// objects returns everything that a spec or Karpenter could make or change, without the statuses, which controllers keep writing.
func (h *host) objects() map[string]string {
	h.t.Helper()
	var list struct {
		Items []struct {
			Kind     string
			Metadata struct {
				Namespace, Name, UID, DeletionTimestamp string
				Labels, Annotations                     map[string]string
			}
			Spec, Data json.RawMessage
		}
	}
	kinds := "namespaces,nodes,nodepools,nodeclaims,kwoknodeclasses,priorityclasses,deployments,replicasets,pods,pdb,configmaps,csr"
	h.Expect(json.Unmarshal([]byte(h.kubectl("get --all-namespaces --output=json "+kinds)), &list)).To(Succeed())
	objects := map[string]string{}
	for _, item := range list.Items {
		content, err := json.Marshal(item)
		h.Expect(err).NotTo(HaveOccurred())
		objects[item.Kind+" "+item.Metadata.Namespace+"/"+item.Metadata.Name] = string(content)
	}
	return objects
}

// expectAsBefore shows that nothing was left and nothing changed, and by the audit log that plumbline did not so much as try.
func (h *host) expectAsBefore() {
	h.t.Helper()
	h.Expect(h.before).To(And(HaveKey("NodePool /pool"), HaveKey(HavePrefix("Node /")), HaveKey("Pod default/pending")))
	h.Expect(h.objects()).To(Equal(h.before))
	var written []string
	for line := range strings.Lines(h.readAuditLog()[h.audited:]) {
		var entry struct {
			RequestURI, UserAgent string
			ObjectRef             struct{ Namespace, Name string }
		}
		if json.Unmarshal([]byte(line), &entry) == nil && strings.HasPrefix(entry.UserAgent, "selftest") && !strings.Contains(entry.RequestURI, "dryRun") {
			written = append(written, entry.ObjectRef.Namespace+"/"+entry.ObjectRef.Name)
		}
	}
	h.Expect(written).To(HaveEach(MatchRegexp(`^(/|/kwok-)?plumbline-\w{6}\b`)))
}
