package local

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// The components, by the names of their programs.
const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kwok              = "kwok"
	karpenter         = health.Karpenter
)

// Files in the cluster's folder, which is every component's working directory.
const (
	logsDir         = clusterdir.LogsDir
	coverageDir     = "coverage"
	auditPolicyFile = "audit-policy.yaml"
	stagesFile      = "stages.yaml"
)

func (c *Cluster) boot(ctx context.Context) (err error) {
	if c.dir, err = clusterdir.Create(c.name); err != nil {
		return err
	}
	if c.ports, err = claimPorts(); err != nil {
		return err
	}
	if c.virtualClock {
		// Only CPU time limits such a cluster, and these save some. A later value wins.
		c.env = append([]string{clock.Variable + "=" + c.dir.Path(clock.File), "GOGC=300", "GODEBUG=updatemaxprocs=0,gcshrinkstackoff=1"}, c.env...)
	}
	if c.supervisor, err = newSupervisor(c.dir.Path("."), c.env, c.logOf); err != nil {
		return err
	}
	if err := errors.Join(
		os.Mkdir(c.dir.Path(logsDir), 0o700),
		os.Mkdir(c.dir.Path(coverageDir), 0o700),
		os.WriteFile(c.dir.Path(auditPolicyFile), history.AuditPolicy(), 0o600),
		os.WriteFile(c.dir.Path(stagesFile), kube.KwokConfig(), 0o600),
		c.writeCredentials(),
	); err != nil {
		return err
	}
	if err := c.startClock(); err != nil {
		return err
	}
	if c.adminHTTP, err = rest.HTTPClientFor(c.admin); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	api, err := kube.NewClient(c.admin)
	if err != nil {
		return err
	}
	if err := c.install(ctx, api); err != nil {
		return err
	}
	if err := errors.Join(c.startCloud(ctx), c.startProxy()); err != nil {
		return err
	}
	// The garbage collector looks for new kinds only every 30 s, so the controllers start after the CRDs.
	if err := errors.Join(c.startControllers(), c.startKwok()); err != nil {
		return err
	}
	// Karpenter comes last, so that a crash at its start is one on a working cluster.
	if err := c.awaitControllers(ctx); err != nil {
		return err
	}
	if err := c.StartKarpenter(ctx, nil); err != nil {
		return err
	}
	return c.supervisor.await(ctx, controllerManager, func(ctx context.Context) error {
		return api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{})
	})
}

func (c *Cluster) startAPIServer(ctx context.Context) error {
	etcdURL, peerURL := c.ports.etcd.url("https"), c.ports.etcdPeer.url("https")
	err := c.supervisor.start(filepath.Join(c.binaries.ControlPlane, etcd), c.lightEnv(),
		"--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		// On a port that it shares with HTTP, etcd serves gRPC through a slower server.
		"--listen-client-http-urls="+c.ports.etcdHTTP.url("https"),
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
		"--client-cert-auth", "--trusted-ca-file="+etcdCAFile, "--cert-file="+etcdKeyPairFile, "--key-file="+etcdKeyPairFile,
		"--peer-client-cert-auth", "--peer-trusted-ca-file="+etcdCAFile,
		"--peer-cert-file="+etcdKeyPairFile, "--peer-key-file="+etcdKeyPairFile)
	if err != nil {
		return err
	}
	if err := c.supervisor.await(ctx, etcd, c.ports.etcd.accepts); err != nil {
		return err
	}
	var savings []string
	program := filepath.Join(c.binaries.ControlPlane, apiServer)
	if c.virtualClock {
		if savings, err = withoutHousekeeping(ctx, program); err != nil {
			return err
		}
	}
	err = c.supervisor.start(program, nil, append(savings,
		"--bind-address="+loopback, "--advertise-address="+loopback, "--secure-port="+c.ports.apiServer.String(),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--etcd-servers="+etcdURL, "--etcd-cafile="+etcdCAFile, "--etcd-certfile="+etcdKeyPairFile, "--etcd-keyfile="+etcdKeyPairFile,
		"--tls-cert-file="+servingKeyPairFile, "--tls-private-key-file="+servingKeyPairFile, "--client-ca-file="+clusterCAFile,
		"--authorization-mode=RBAC", "--anonymous-auth=false", "--profiling=false",
		// Counting every kind each minute is much of what a cluster at rest does.
		"--etcd-count-metric-poll-period=0",
		// Open watches would otherwise hold up a shutdown for a minute.
		"--shutdown-watch-termination-grace-period=2s",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+tokenKeyFile, "--service-account-signing-key-file="+tokenKeyFile,
		"--audit-policy-file="+auditPolicyFile, "--audit-log-path="+c.AuditLog(), "--audit-log-maxsize="+kube.AuditLogMaxSize)...)
	if err != nil {
		return err
	}
	return c.awaitAPIServer(ctx)
}

func (c *Cluster) awaitAPIServer(ctx context.Context) error {
	return c.supervisor.await(ctx, apiServer, answers(c.adminHTTP, c.admin.Host+"/readyz"))
}

func (c *Cluster) startControllers() error {
	// Without a kubeconfig for authentication, each serves its health and refuses all else.
	flags := func(user string, serving port) []string {
		return []string{
			"--kubeconfig=" + c.kubeconfigOf(user), "--leader-elect=false", "--kube-api-qps=200", "--kube-api-burst=400",
			"--bind-address=" + loopback, "--secure-port=" + serving.String(), "--profiling=false",
			"--tls-cert-file=" + servingKeyPairFile, "--tls-private-key-file=" + servingKeyPairFile,
		}
	}
	return errors.Join(
		c.supervisor.start(filepath.Join(c.binaries.ControlPlane, controllerManager), c.lightEnv(), append(flags(controllerManagerUser, c.ports.controllerManager),
			"--use-service-account-credentials", "--service-account-private-key-file="+tokenKeyFile,
			"--root-ca-file="+clusterCAFile, "--flex-volume-plugin-dir=volume-plugins")...),
		c.supervisor.start(filepath.Join(c.binaries.ControlPlane, scheduler), c.lightEnv(), flags(schedulerUser, c.ports.scheduler)...),
	)
}

func (c *Cluster) startKwok() error {
	return c.supervisor.start(filepath.Join(c.binaries.Kwok, kwok), append(c.lightEnv(), "KWOK_WORKDIR="+c.dir.Path("kwok")),
		append(kube.KwokFlags(stagesFile, c.ports.kwok.address()), "--kubeconfig="+c.kubeconfigOf(kwokUser))...)
}

func answers(httpClient *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := kube.Fetch(ctx, httpClient, url)
		return err
	}
}
