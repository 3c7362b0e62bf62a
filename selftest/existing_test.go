package selftest

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

func guest(id, status, reason string) OmegaMatcher {
	return And(HaveField("ID", "guest/"+id), HaveField("Status", status), HaveField("Reason", MatchRegexp(reason)))
}

func TestGuestLeavesBystandersAlone(t *testing.T) {
	h := newHost(t)
	_, stderr := h.run(2, "run", "--focus", "guest/drains", "--cluster", "existing", "--kubeconfig", h.kubeconfig)
	h.Expect(stderr).To(MatchRegexp(`has other NodePools \(pool\).*--allow-other-nodepools`))
	h.Expect(filepath.Join(h.dir, "artifacts")).NotTo(BeADirectory())

	stdout, _ := h.run(0, h.runArgs("--focus", "guest/(drains|.*bystander|leaves|sets|quits)")...)
	h.Expect(h.results()).To(ConsistOf(
		guest("drains", "passed", "^$"),
		guest("quits-holding", "skipped", "^with its finalizer in place$"),
		guest("edits-a-bystander", "skipped", "^needs a cluster of its own: it would change NodePool pool"),
		guest("deletes-a-bystander", "skipped", "^needs a cluster of its own: it would change NodePool pool"),
		guest("leaves-its-namespace", "skipped", "^needs a cluster of its own: Pod intruder"),
		guest("sets-a-default", "skipped", "^needs a cluster of its own: PriorityClass everyone")))
	h.Expect(stdout).To(HaveSuffix("(Karpenter v1.15.2, Kubernetes v1.37.2, existing)\n"))
	h.expectAsBefore()

	h.Expect(h.read("guest/drains/history.jsonl")).To(ContainSubstring("karpenter.sh/unregistered"), "a Node's first version")
	artifacts := os.DirFS(filepath.Join(h.dir, "artifacts"))
	h.Expect(fs.WalkDir(artifacts, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			// served-crds.json has the path of the class's field, after a dot, and not its value.
			h.Expect(h.read(name)).NotTo(MatchRegexp(`bystanders-secret|[^.]nodeRegistrationDelay|kwok-pool-|nodepool=\\"pool`), name)
		}
		return err
	})).To(Succeed())
}

func TestGuestSkipsWhatTheClusterLacks(t *testing.T) {
	h := newHost(t)
	bare := []string{"run", "--cluster", "existing", "--kubeconfig", h.kubeconfig, "--allow-other-nodepools"}
	expect := filepath.Join(h.dir, "expect.yaml")
	h.Expect(os.WriteFile(expect, []byte("guest/steers: skipped\nguest/stages: skipped\nguest/restarts: skipped\nguest/denies-a-request: passed\n"), 0o644)).To(Succeed())

	_, stderr := h.run(1, append(bare, "--focus", "guest/(steers|stages|restarts|denies)", "--expect", expect)...)
	h.Expect(stderr).To(HaveSuffix("the run differs from --expect:\n  guest/denies-a-request: skipped, and passed was expected\n"))
	h.Expect(h.results()).To(ConsistOf(
		guest("steers", "skipped", "^needs simulated-world"), guest("stages", "skipped", "^needs simulated-world"),
		guest("restarts", "skipped", "^needs karpenter-control"), guest("denies-a-request", "skipped", `^needs audit-log \(none was given with --audit-log\)$`)))

	h.run(0, h.runArgs("--focus", "guest/(steers|denies)", "--capability", "simulated-world", "--fail-on-skip")...)
	h.expectAsBefore()
}

func TestGuestRefusesInputThatTheClusterRefuses(t *testing.T) {
	h := newHost(t)
	write := func(content string) string {
		path := filepath.Join(t.TempDir(), "input")
		h.Expect(os.WriteFile(path, []byte(content), 0o644)).To(Succeed())
		return path
	}
	for complaint, flags := range map[string][]string{
		`--node-class .*unknown field "spec.typo"`:      {"--node-class", write("{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, spec: {typo: 1}}")},
		`--node-class .*EC2NodeClass|karpenter.k8s.aws`: {"--node-class", write("{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass}")},
		`--node-pool .*operator`: {"--node-pool",
			write("{apiVersion: karpenter.sh/v1, kind: NodePool, spec: {template: {spec: {requirements: [{key: a, operator: Like}]}}}}")},
		`--audit-log .* is not this cluster's`: {"--audit-log", write("")},
	} {
		t.Run(complaint, func(t *testing.T) {
			m := h.in(t)
			_, stderr := m.run(2, h.runArgs(append(flags, "--focus", "guest/drains")...)...)
			m.Expect(stderr).To(MatchRegexp(complaint))
		})
	}
	h.Expect(h.objects()).To(Equal(h.before))

	h.kubectl(`run stowaway --image=any --overrides='{"spec": {"nodeSelector": {"fits": "nowhere"}, "tolerations": [{"operator": "Exists"}]}}'`)
	_, stderr := h.run(2, h.runArgs("--focus", "guest/drains")...)
	h.Expect(stderr).To(ContainSubstring("the pod default/stowaway is pending and tolerates every taint"))
}

func TestGuestCleansUpWhileAnAggregatedAPIIsDown(t *testing.T) {
	h := newHost(t)
	h.kubectl(`create -f - <<'END'
{"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.down.test"},
 "spec": {"group": "down.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": {"namespace": "default", "name": "none"}}}
END`)
	h.run(0, h.runArgs("--focus", "guest/drains")...)
	h.Expect(h.kubectl("get namespaces")).To(MatchRegexp(`plumbline-\w{6} +Terminating`))
	h.Expect(h.kubectl("get nodepools,nodeclaims,nodes,kwoknodeclasses,pods --all-namespaces")).NotTo(ContainSubstring("plumbline-"))
}

func TestGuestIsCapped(t *testing.T) {
	h := newHost(t)
	h.run(3, h.runArgs("--focus", "guest/(sprawls|doubles)", "--max-nodes", "1")...)
	h.Expect(h.results()).To(ConsistOf(
		guest("sprawls", "skipped", "it could launch 6 nodes, and --max-nodes is 1$"),
		guest("doubles", "errored", "^the spec was stopped with 2 NodeClaims, as --max-nodes is 1$")))
	h.Expect(h.read("guest/sprawls/timeline.txt")).NotTo(ContainSubstring("NodeClaim"))
	h.expectAsBefore()
}

func (h *host) startLingering() *gexec.Session {
	h.t.Helper()
	session := h.start(h.runArgs("--focus", "guest/lingers")...)
	h.Eventually(session.Err).Should(gbytes.Say(lingeringStep))
	h.Expect(h.objects()).To(HaveKey(HavePrefix("Node /kwok-plumbline-")))
	return session
}

func TestGuestCleansUpWhenInterrupted(t *testing.T) {
	h := newHost(t)
	h.finish(h.startLingering().Signal(syscall.SIGINT), 3)
	h.Expect(h.results()).To(ConsistOf(guest("lingers", "errored", "^interrupted$")))
	h.expectAsBefore()

	// Ctrl-C ends the other end of a pipe too.
	reader, writer, err := os.Pipe()
	h.Expect(err).NotTo(HaveOccurred())
	piped := exec.Command(os.Args[0], h.runArgs("--focus", "guest/lingers")...)
	piped.Dir, piped.Env, piped.Stdout, piped.Stderr = h.dir, h.env, writer, writer
	h.Expect(errors.Join(piped.Start(), writer.Close())).To(Succeed())
	t.Cleanup(func() { _ = piped.Process.Kill() })
	h.Eventually(gbytes.BufferReader(reader)).Should(gbytes.Say(lingeringStep))
	h.Expect(errors.Join(reader.Close(), piped.Process.Signal(syscall.SIGINT))).To(Succeed())
	h.Expect(piped.Wait()).To(MatchError("exit status 3"))
	h.expectAsBefore()

	// A worker that is killed leaves the cleaning to the run.
	session := h.startLingering()
	for _, child := range h.descendants(session) {
		if programOf(child) == filepath.Base(os.Args[0]) {
			h.Expect(child.Kill()).To(Succeed())
		}
	}
	h.finish(session, 3)
	h.expectAsBefore()

	// A run that is killed leaves it to the user.
	h.Eventually(h.startLingering().Kill().Exited).Should(BeClosed())
	_, stderr := h.run(2, "run", "--focus", "guest/drains", "--cluster", "existing", "--kubeconfig", h.kubeconfig)
	h.Expect(stderr).To(ContainSubstring("`plumbline down --kubeconfig " + h.kubeconfig + " --context plumbline` removes them"))
	const hold = ` --type=merge --patch='{"metadata": {"finalizers": ["plumbline.test/hold"]}}' `
	namespace := strings.TrimPrefix(strings.TrimSpace(h.kubectl("get namespaces --selector=plumbline.test/run --output=name")), "namespace/")
	h.kubectl("patch" + hold + "$(kubectl get nodepools --selector=plumbline.test/run --output=name)")
	h.kubectl("patch --namespace=" + namespace + hold + "$(kubectl get pods --output=name --namespace=" + namespace + ")")
	stdout, _ := h.run(0, "down", "--kubeconfig", h.kubeconfig)
	h.Expect(stdout).To(ContainSubstring("deleted NodePool plumbline-"))
	h.expectAsBefore()
}

func TestKilledGuestEndsByItself(t *testing.T) {
	m := newMachine(t)
	exports, _ := m.run(0, "up", "--clock", "virtual")
	kubectl := func(args string) string {
		stdout, _ := m.shell(0, exports+"kubectl "+args)
		return stdout
	}
	// Until it is advanced, the cluster's time is the machine's.
	kubectl("annotate namespace plumbline-cloud plumbline.test/virtual-clock-")
	kubeconfig, _ := m.shell(0, exports+`printf %s "$KUBECONFIG"`)
	session := m.start("run", "--cluster", "existing", "--kubeconfig", kubeconfig, "--focus", "guest/lingers")
	m.Eventually(session.Err).Should(gbytes.Say(lingeringStep))
	m.Eventually(session.Kill().Exited).Should(BeClosed())

	const left = "get namespaces,nodepools,nodeclaims,nodes,kwoknodeclasses,csr --selector=plumbline.test/run --output=name"
	m.run(0, "advance", "45m")
	m.Expect(strings.Count(kubectl(left), "node/")).To(Equal(2), "the nodes, at the end of the longest spec")
	m.run(0, "advance", "75m")
	m.Expect(kubectl(left)).To(BeEmpty())
	m.Expect(kubectl("get configmaps --namespace=plumbline-cloud --output=name")).To(Equal("configmap/kube-root-ca.crt\n"), "the cloud's instances")
}
