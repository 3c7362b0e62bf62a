package selftest

import (
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"github.com/shirou/gopsutil/v4/process"
)

// hourly has a node that expires after an hour, with a workload that must move each time.
const hourly = `kubectl apply -f "$EXAMPLE" &&
	kubectl patch nodepool default --type=merge --patch '{"spec": {"template": {"spec": {"expireAfter": "1h"}}, "disruption": {"consolidateAfter": "Never"}}}'`

func (m *machine) withExample() *machine {
	m.t.Helper()
	example, err := filepath.Abs("../fixtures/examples/inflate.yaml")
	m.Expect(err).NotTo(HaveOccurred())
	m.env = append(m.env, "EXAMPLE="+example)
	return m
}

func TestAdvanceLetsANodeExpire(t *testing.T) {
	m := newVirtualMachine(t).withExample()
	exports, _ := m.run(0, "up", "--clock", "virtual")
	claims := func() string {
		stdout, _ := m.shell(0, exports+`kubectl rollout status deployment/inflate --timeout=3m >&2 && kubectl get nodeclaims --output=name`)
		return stdout
	}
	m.shell(0, exports+hourly)
	first := claims()
	m.Expect(first).To(MatchRegexp(`^nodeclaim\S+\n$`))

	m.run(0, "advance", "45m")
	m.Expect(claims()).To(Equal(first))
	// A Karpenter that starts late has the cluster's time too.
	m.run(0, "up", "--restart")
	stdout, _ := m.run(0, "advance", "20m")
	m.Expect(stdout).To(MatchRegexp(`which is (5\dm|1h\dm)\d+s ahead`))
	m.Expect(claims()).To(And(MatchRegexp(`^nodeclaim\S+\n$`), Not(Equal(first))))
	stdout, _ = m.shell(0, exports+`kubectl get events --all-namespaces --field-selector=reason=NodeNotReady --output=name`)
	m.Expect(stdout).To(BeEmpty(), "no node's heartbeat was skipped")

	_, stderr := m.run(2, "run", "--cluster", "existing", "--kubeconfig", filepath.Join(m.cache, "clusters", "plumbline", "kubeconfig"), "--focus", "guest/drains")
	m.Expect(stderr).To(ContainSubstring("the cluster has a virtual clock"))

	components := workingIn(t, filepath.Join(m.cache, "clusters", "plumbline"))
	m.run(0, "down")
	m.Expect(running(components)).To(BeEmpty())
}

// staticPool gets its node only with the gate StaticCapacity.
const staticPool = `kubectl apply -f - <<'END'
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: static}
spec:
  replicas: 1
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [c-4x-amd64-linux]}]
END
`

// restartsWithGates takes a cluster that is up without the gate StaticCapacity.
func (m *machine) restartsWithGates(exports, name string) {
	m.t.Helper()
	_, stderr := m.run(2, "up", "--name", name, "--restart", "--setting", "LOG_LEVEL=loud")
	m.Expect(stderr).To(And(ContainSubstring("with these settings, Karpenter crashed"), ContainSubstring("until another --restart")))
	m.run(0, "up", "--name", name, "--restart", "--feature-gates", "StaticCapacity=true")
	m.shell(0, exports+staticPool+`kubectl wait nodepool/static --for=jsonpath='{.status.nodes}'=1 --timeout=2m`)
}

func TestUpGivesKarpenterItsSettings(t *testing.T) {
	m := newMachine(t)
	exports, _ := m.run(0, "up", "--feature-gates", "NodeRepair=true", "--setting", "BATCH_MAX_DURATION=2s")
	folder := filepath.Join(m.cache, "clusters", "plumbline")
	environment := func() []string {
		controllers := lo.Filter(workingIn(t, folder), func(p *process.Process, _ int) bool { return programOf(p) == "karpenter" })
		m.Expect(controllers).To(HaveLen(1))
		variables, _ := controllers[0].Environ() // only Linux tells
		return variables
	}
	if runtime.GOOS == "linux" {
		m.Expect(environment()).To(ContainElements("FEATURE_GATES=NodeRepair=true", "BATCH_MAX_DURATION=2s"))
	}
	_, stderr := m.run(2, "advance", "1h")
	m.Expect(stderr).To(ContainSubstring("the cluster has the real clock"))

	m.restartsWithGates(exports, "plumbline")
	m.Expect(environment()).NotTo(ContainElement("BATCH_MAX_DURATION=2s"))
	components := workingIn(t, folder)
	m.run(0, "down")
	m.Expect(running(components)).To(BeEmpty())

	m.run(2, "up", "--setting", "LOG_LEVEL=loud")
	m.Expect(m.clusters()).To(BeEmpty())
	_, stderr = m.run(2, "up", "--restart")
	m.Expect(stderr).To(ContainSubstring(`no cluster "plumbline" was left running`))
}
