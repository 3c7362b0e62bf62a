package selftest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/cluster/local"
)

func configIn(t *testing.T, kubeconfig string) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return config
}

func clientFor(t *testing.T, config *rest.Config) client.Client {
	t.Helper()
	api, err := client.New(config, client.Options{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return api
}

func poolsIn(t *testing.T, kubeconfig string) (names []string) {
	t.Helper()
	var pools karpv1.NodePoolList
	NewWithT(t).Expect(clientFor(t, configIn(t, kubeconfig)).List(t.Context(), &pools)).To(Succeed())
	for _, pool := range pools.Items {
		names = append(names, pool.Name)
	}
	return names
}

func TestUpGivesAClusterToPlayWith(t *testing.T) {
	m := newMachine(t)
	example, err := filepath.Abs("../fixtures/examples/inflate.yaml")
	m.Expect(err).NotTo(HaveOccurred())
	m.env = append(m.env, "EXAMPLE="+example, "KUBECONFIG=/nonexistent", "AWS_SECRET_ACCESS_KEY=not-for-children")
	exports, _ := m.run(0, "up", "--name", "play")

	stdout, _ := m.shell(0, exports+`kubectl apply -f "$EXAMPLE" && kubectl rollout status deployment/inflate --timeout=3m && kubectl version`)
	m.Expect(stdout).To(ContainSubstring("Client Version: v1.37.2"))
	m.Expect(stdout).To(ContainSubstring("Server Version: v1.37.2"))

	components := workingIn(t, filepath.Join(m.cache, "clusters", "play"))
	m.Expect(running(components)).To(ConsistOf("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kwok", "karpenter"))
	var listening []string
	for _, component := range components {
		connections, err := component.Connections()
		m.Expect(err).NotTo(HaveOccurred())
		for _, connection := range connections {
			if connection.Status == "LISTEN" {
				listening = append(listening, programOf(component)+" "+connection.Laddr.IP)
			}
		}
		if runtime.GOOS == "linux" {
			m.Expect(component.Environ()).NotTo(ContainElement(Or(ContainSubstring("not-for-children"), ContainSubstring("/nonexistent"))))
		}
	}
	m.Expect(listening).To(ConsistOf("etcd 127.0.0.1", "etcd 127.0.0.1", "etcd 127.0.0.1", "kube-apiserver 127.0.0.1", "karpenter 127.0.0.1", "karpenter 127.0.0.1",
		"kube-controller-manager 127.0.0.1", "kube-scheduler 127.0.0.1", "kwok 127.0.0.1"))

	_, stderr := m.run(2, "up", "--name", "play")
	m.Expect(stderr).To(ContainSubstring("the cluster play is already running"))
	_, stderr = m.run(2, "down", "work")
	m.Expect(stderr).To(ContainSubstring("valid choices: play"))
	m.Expect(running(components)).To(HaveLen(6))

	m.run(0, "down", "play")
	m.Expect(running(components)).To(BeEmpty())
	m.Expect(m.clusters()).To(BeEmpty())
}

func TestLocalIsAnE2EFrameworkProvider(t *testing.T) {
	needsCluster(t)
	g := NewWithT(t)
	name, settings := fmt.Sprintf("framework-%d", os.Getpid()), envconf.New()
	provider := local.NewProvider()
	t.Cleanup(func() { g.Expect(provider.Destroy(context.Background())).To(Succeed()) })
	ctx, err := envfuncs.CreateClusterWithOpts(provider.WithVersion("1.37"), name, local.WithKarpenter("1.15"))(t.Context(), settings)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(settings.Client().Resources().List(ctx, &karpv1.NodePoolList{})).To(Succeed())

	admin := provider.KubernetesRestConfig()
	g.Expect(admin.Host).To(HavePrefix("https://127.0.0.1:"))
	g.Expect(admin.Insecure).To(BeFalse())
	_, err = discovery.NewDiscoveryClientForConfigOrDie(rest.AnonymousClientConfig(admin)).ServerVersion()
	g.Expect(err).To(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
	karpenter := clientFor(t, configIn(t, filepath.Join(filepath.Dir(provider.GetKubeconfig()), "karpenter.kubeconfig")))
	g.Expect(karpenter.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-node-lease"}})).To(MatchError(apierrors.IsForbidden, "IsForbidden"))

	logs := t.TempDir()
	g.Expect(envfuncs.ExportClusterLogs(name, logs)(ctx, settings)).Error().NotTo(HaveOccurred())
	g.Expect(filepath.Join(logs, "karpenter.log")).To(BeARegularFile())
	components := workingIn(t, filepath.Dir(provider.GetKubeconfig()))
	g.Expect(envfuncs.DestroyCluster(name)(ctx, settings)).Error().NotTo(HaveOccurred())
	g.Expect(components).To(HaveLen(6))
	g.Expect(running(components)).To(BeEmpty())
}

// BenchmarkCluster measures the time until a cluster is ready, and the resident memory of its processes then.
func BenchmarkCluster(b *testing.B) {
	needsCluster(b)
	g := NewWithT(b)
	g.Expect(builtBinaries()).Error().NotTo(HaveOccurred())
	var peak uint64
	for b.Loop() {
		cluster := local.NewProvider()
		kubeconfig, err := cluster.WithName(fmt.Sprintf("benchmark-%d", os.Getpid())).Create(b.Context())
		g.Expect(err).NotTo(HaveOccurred())

		b.StopTimer()
		var resident uint64
		for _, component := range workingIn(b, filepath.Dir(kubeconfig)) {
			memory, err := component.MemoryInfo()
			g.Expect(err).NotTo(HaveOccurred())
			resident += memory.RSS
		}
		peak = max(peak, resident)
		g.Expect(cluster.Destroy(b.Context())).To(Succeed())
		b.StartTimer()
	}
	b.ReportMetric(float64(peak)/(1<<20), "MiB")
}
