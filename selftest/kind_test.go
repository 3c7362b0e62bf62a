package selftest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/cli"
	"github.com/plumbline/plumbline/e2e/cluster/kind"
)

var onKind = []string{"--cluster", "kind", "--node-image", "build"}

var builtForKind = sync.OnceValue(func() error { return warmCache(onKind...) })

func needsDocker(tb testing.TB) {
	tb.Helper()
	needsCluster(tb)
	if exec.Command("docker", "info").Run() != nil {
		tb.Skip("needs Docker")
	}
}

func newDockerMachine(t *testing.T) *machine {
	t.Helper()
	needsDocker(t)
	NewWithT(t).Expect(builtForKind()).To(Succeed())
	return newMachine(t)
}

func (m *machine) docker(args ...string) string {
	m.t.Helper()
	stdout, _ := m.finish(m.startCommand("docker", args...), 0)
	return strings.TrimSpace(stdout)
}

// containers returns those that mount a folder of this machine's cache, running or not.
func (m *machine) containers() (names []string) {
	m.t.Helper()
	for line := range strings.Lines(m.docker("ps", "--all", "--no-trunc", "--format={{.Names}} {{.Mounts}}")) {
		if name, mounts, _ := strings.Cut(line, " "); strings.Contains(mounts, m.cache) {
			names = append(names, name)
		}
	}
	return names
}

func (m *machine) node() string {
	m.t.Helper()
	// A brief container with a random name comes first, and checks that the engine sees our files.
	m.Eventually(m.containers).Should(ConsistOf(HaveSuffix("-control-plane")))
	name := m.containers()[0]
	// Docker lists a container before it has finished making it.
	m.Eventually(func() error { return exec.Command("docker", "inspect", name).Run() }).Should(Succeed())
	return name
}

func (m *machine) expectNothingLeft() {
	m.t.Helper()
	m.Expect(m.containers()).To(BeEmpty())
	m.Expect(m.clusters()).To(BeEmpty())
}

// TestKindWorld runs the tests of the simulated world that restart Karpenter or change its settings, each but the first after a reset.
func TestKindWorld(t *testing.T) {
	needsDocker(t)
	cli.Test(t, append([]string{"--focus", "reservation-gate|ledger-outlives|grace-period", "-p", "1"}, onKind...)...)
}

func TestKindUpRunsTheChart(t *testing.T) {
	m := newDockerMachine(t)
	usersKubeconfig := filepath.Join(m.dir, "kubeconfig")
	m.Expect(os.WriteFile(usersKubeconfig, []byte("not even YAML: ["), 0o600)).To(Succeed())
	m.env = append(m.env, "KUBECONFIG="+usersKubeconfig)
	exports, hint := m.run(0, append([]string{"up", "--name", "play"}, onKind...)...)
	m.Expect(m.docker("port", m.node())).To(MatchRegexp(`^6443/tcp -> 127\.0\.0\.1:\d+$`))

	stdout, _ := m.shell(0, exports+`kubectl --namespace=karpenter get secrets,deployments,leases --show-labels
		kubectl auth can-i list secrets --as=system:serviceaccount:karpenter:karpenter; true`)
	m.Expect(stdout).To(MatchRegexp(`sh.helm.release.v1.karpenter.v1 .*status=deployed`))
	m.Expect(stdout).To(MatchRegexp(`deployment.apps/karpenter .*managed-by=Helm`))
	m.Expect(stdout).To(MatchRegexp(`/karpenter-leader-election +karpenter-\w+-\w+_`))
	m.Expect(stdout).To(HaveSuffix("\nno\n"), "the chart's role does not read everything, as that on local does")

	// As someone else's cluster, it shows its Karpenter's version and metrics by the lease.
	provider, err := filepath.Abs("testdata/provider.yaml")
	m.Expect(err).NotTo(HaveOccurred())
	asGuest := strings.Fields(regexp.MustCompile(`run --cluster existing .*`).FindString(hint))
	stdout, _ = m.run(0, append(asGuest, "--node-pool", provider, "--focus", "guest/drains", "--fail-on-skip")...)
	m.Expect(stdout).To(HaveSuffix("(Karpenter v1.15.2, Kubernetes v1.37.2, existing)\n"))
	m.putsKarpenterBack(exports, asGuest)
	stdout, _ = m.run(1, append(asGuest, "--focus", "crash/in-a-spec")...)
	m.Expect(m.results()).To(ConsistOf(crashed("in-a-spec")))
	m.Expect(stdout).To(MatchRegexp(`scheduling/requirement\.go:\d+`))

	m.restartsWithGates(exports, "play")

	m.run(0, "down", "play")
	m.expectNothingLeft()
	m.Expect(os.ReadFile(usersKubeconfig)).To(BeEquivalentTo("not even YAML: ["))
}

// putsKarpenterBack ends a spec that has set a gate and stopped Karpenter, which must run again for the spec's node to go.
func (m *machine) putsKarpenterBack(exports string, asGuest []string) {
	m.t.Helper()
	state := func() string {
		stdout, _ := m.shell(0, exports+`kubectl get nodepools,nodeclaims,csr --selector=plumbline.test/run --output=name
			kubectl --namespace=karpenter get deployment/karpenter --output=jsonpath='{.metadata.labels}{.spec}'`)
		return stdout
	}
	before := state()
	_, stderr := m.run(2, append(asGuest, "--karpenter-deployment", "karpenter/other", "--focus", "guest/drains")...)
	m.Expect(stderr).To(ContainSubstring("the cluster has no such Deployment"))
	stop := func() *gexec.Session {
		session := m.start(append(asGuest, "--karpenter-deployment", "karpenter/karpenter", "--focus", "guest/stops-with-a-gate")...)
		m.Eventually(session.Err).Should(gbytes.Say(lingeringStep))
		m.Expect(state()).To(ContainSubstring("StaticCapacity=true"))
		return session
	}
	m.finish(stop().Signal(syscall.SIGINT), 3)
	m.Expect(state()).To(Equal(before))

	m.Eventually(stop().Kill().Exited).Should(BeClosed())
	stdout, _ := m.run(0, "down", "--kubeconfig", asGuest[slices.Index(asGuest, "--kubeconfig")+1])
	m.Expect(stdout).To(ContainSubstring("put back the settings of Deployment karpenter/karpenter"))
	m.Expect(state()).To(Equal(before))
}

func TestKindDeadComponentErrorsOnlyItsSpec(t *testing.T) {
	m := newDockerMachine(t)
	session := m.startWaiting(onKind...)
	// The kubelet restarts it within seconds, so the spec would otherwise go on none the wiser.
	m.docker("exec", m.node(), "sh", "-c", "kill -KILL $(pidof kube-scheduler)")

	stdout, _ := m.finish(session, 3)
	m.Expect(m.results()).To(ConsistOf(
		ended("passes-first", "passed", ""), ended("waits", "errored", `^kube-scheduler ended \(exit status 137\)$`), ended("passes-last", "passed", "")))
	m.Expect(stdout).To(MatchRegexp(`the end of its log:\n +[IWE]\d{4} `))
	m.Expect(stdout).To(MatchRegexp(`(?m)^rerun .* --keep --cluster=kind --node-image=build `))
	for log, line := range map[string]string{
		"audit": `^\{"kind":"Event"`, "karpenter": `^\{"level":"DEBUG".*discovered karpenter version`, "kubelet": "Starting", "containerd": "starting containerd",
		"kube-apiserver": `^[IW]\d{4} `, "kube-controller-manager": `^[IW]\d{4} `, "kube-scheduler": `^[IW]\d{4} `, "kwok": `\S`, "etcd": ``,
	} {
		t.Run(log+".log", func(t *testing.T) {
			m := m.in(t)
			m.Expect(m.read("specimen/passes-first/" + log + ".log")).To(MatchRegexp("(?m)" + line))
		})
	}
	m.Expect(strings.Count(m.read("specimen/waits/karpenter.log"), "discovered karpenter version")).To(Equal(1), "each attempt has its own log")
	m.expectNothingLeft()
}

func TestKindInterruptLeavesNoContainer(t *testing.T) {
	for moment, start := range map[string]func(*machine) *gexec.Session{
		"in a spec": func(m *machine) *gexec.Session { return m.startWaiting(onKind...) },
		"in a boot": func(m *machine) *gexec.Session {
			return m.start(append([]string{"run", "--focus", "waits"}, onKind...)...)
		},
		"in up": func(m *machine) *gexec.Session { return m.start(append([]string{"up"}, onKind...)...) },
	} {
		t.Run(moment, func(t *testing.T) {
			m := newDockerMachine(t)
			session := start(m)
			volume := m.docker("inspect", "--format={{range .Mounts}}{{.Name}}{{end}}", m.node())
			m.finish(session.Signal(syscall.SIGINT), 3)
			m.expectNothingLeft()
			m.Expect(m.docker("volume", "ls", "--quiet")).NotTo(ContainSubstring(volume))
		})
	}
}

func TestKindDownRemovesOnlyOurs(t *testing.T) {
	m := newDockerMachine(t)
	session := m.start(append([]string{"run", "--focus", "waits"}, onKind...)...)
	ours := m.node()
	// Someone else's kind cluster, as like ours as it can be.
	theirs := m.docker("create", "--name="+ours+"2", "--label=io.x-k8s.kind.cluster="+strings.TrimSuffix(ours, "-control-plane"),
		m.docker("inspect", "--format={{.Config.Image}}", ours))
	t.Cleanup(func() { m.docker("rm", "--volumes", theirs) })

	stdout, _ := m.run(0, "down")
	m.Expect(stdout).To(Equal("no cluster was left running\n"), "down leaves a run in progress alone")
	family := m.descendants(session)
	session.Kill()
	m.Eventually(running).WithArguments(family).Should(BeEmpty())
	m.Expect(m.containers()).To(ConsistOf(ours))

	stdout, _ = m.run(0, "down")
	m.Expect(stdout).To(HavePrefix("ended cluster run-"))
	m.expectNothingLeft()
	m.Expect(m.docker("ps", "--all", "--quiet", "--no-trunc")).To(ContainSubstring(theirs))
}

func TestKindIsAnE2EFrameworkProvider(t *testing.T) {
	m := newDockerMachine(t)
	// By its name, the built image takes the path of an official one.
	listing, _ := m.run(0, "cache", "list")
	image := "plumbline.invalid/node:" + regexp.MustCompile(`(?m)^node-image-(\S+) .* current$`).FindStringSubmatch(listing)[1]
	name, settings, provider := fmt.Sprintf("framework-kind-%d", os.Getpid()), envconf.New(), kind.NewProvider()
	t.Cleanup(func() { m.Expect(provider.Destroy(context.Background())).To(Succeed()) })
	ctx, err := envfuncs.CreateClusterWithOpts(provider, name, kind.WithKarpenter("1.15"), kind.WithNodeImage(image))(t.Context(), settings)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(settings.Client().Resources().List(ctx, &karpv1.NodePoolList{})).To(Succeed())
	node := strings.TrimPrefix(provider.GetKubectlContext(), "kind-") + "-control-plane"

	guest := "plumbline.invalid/" + name + ":1"
	m.shell(0, "echo content >file && tar -c file | docker import - "+guest)
	t.Cleanup(func() { m.docker("image", "rm", guest) })
	m.Expect(envfuncs.LoadImageToCluster(name, guest)(ctx, settings)).Error().NotTo(HaveOccurred())
	m.Expect(m.docker("exec", node, "ctr", "--namespace=k8s.io", "images", "list", "--quiet")).To(ContainSubstring(guest))
	_, stderr := m.run(2, "run", "--focus", "waits", "--cluster", "kind", "--node-image", guest)
	m.Expect(stderr).To(ContainSubstring(guest + " is not a kind node image"))

	m.Expect(envfuncs.ExportClusterLogs(name, m.dir)(ctx, settings)).Error().NotTo(HaveOccurred())
	m.Expect(os.ReadFile(filepath.Join(m.dir, "karpenter.log"))).To(ContainSubstring("discovered karpenter version"))
	m.Expect(envfuncs.DestroyCluster(name)(ctx, settings)).Error().NotTo(HaveOccurred())
	m.Expect(m.docker("ps", "--all", "--format={{.Names}}")).NotTo(ContainSubstring(node))
}

// BenchmarkKind measures the time until Karpenter leads in a new cluster, from a cached image.
func BenchmarkKind(b *testing.B) {
	needsDocker(b)
	g := NewWithT(b)
	g.Expect(builtForKind()).To(Succeed())
	for b.Loop() {
		cluster := kind.NewProvider().WithName(fmt.Sprintf("benchmark-%d", os.Getpid())).WithOpts(kind.WithNodeImage(kind.BuiltImage))
		g.Expect(cluster.Create(b.Context())).Error().NotTo(HaveOccurred())
		b.StopTimer()
		g.Expect(cluster.Destroy(b.Context())).To(Succeed())
		b.StartTimer()
	}
}
