package kind

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/kwok/realnode"
)

const createTimeout = 10 * time.Minute

var (
	//go:embed kubeadm.yaml
	kubeadmPatches string
	// networkConfig does for one real node what kind's own network plugin would, which needs an image.
	//go:embed network.conflist
	networkConfig []byte
)

// rareStats keeps containerd from reading every container's cgroups each second, which is much of what an idle node does.
const rareStats = `[plugins."io.containerd.cri.v1.runtime"]
stats_collect_period = "1m"
`

func kindProvider() *cluster.Provider { return cluster.NewProvider(cluster.ProviderWithDocker()) }

func (c *Cluster) writeFiles() error {
	if path := c.dir.Path("."); strings.Contains(path, ":") {
		return fmt.Errorf("%s has a colon, so Docker cannot mount it; set %s to another folder", path, build.CacheVariable)
	}
	return errors.Join(
		os.Mkdir(c.dir.Path(logsDir), 0o700), os.Mkdir(c.dir.Path(sharedDir), 0o755), os.Mkdir(c.dir.Path(networkDir), 0o755),
		os.WriteFile(c.dir.Path(sharedDir+"/audit-policy.yaml"), history.AuditPolicy(), 0o644),
		os.WriteFile(c.dir.Path(sharedDir+"/"+stagesFile), kube.KwokConfig(), 0o644),
		// Left to the API server, the file would be for root's eyes only.
		os.WriteFile(c.AuditLog(), nil, 0o644),
		os.WriteFile(c.dir.Path(networkDir+"/10-plumbline.conflist"), networkConfig, 0o644))
}

func (c *Cluster) kindConfig() *v1alpha4.Cluster {
	return &v1alpha4.Cluster{
		Networking: v1alpha4.Networking{
			APIServerAddress: "127.0.0.1",
			// Docker picks the port as it binds it, so parallel clusters cannot pick the same.
			APIServerPort: -1,
			// This holds the range in networkConfig, which kind then exempts from the user's HTTP proxy.
			PodSubnet:         "10.245.0.0/16",
			DisableDefaultCNI: true, KubeProxyMode: "none",
		},
		KubeadmConfigPatches:    strings.Split(strings.ReplaceAll(kubeadmPatches, "$AUDIT_LOG_MAX_SIZE", kube.AuditLogMaxSize), "---\n"),
		ContainerdConfigPatches: []string{rareStats},
		Nodes: []v1alpha4.Node{{
			Role: v1alpha4.ControlPlaneRole, Image: c.parts.NodeImage,
			Labels: map[string]string{realnode.Label: "true"},
			ExtraMounts: []v1alpha4.Mount{
				{HostPath: c.dir.Path(sharedDir), ContainerPath: sharedMount},
				{HostPath: c.dir.Path(networkDir), ContainerPath: "/etc/cni/net.d", Readonly: true},
			},
		}},
	}
}

// checkSharedFiles refuses an engine that does not see this machine's files. It would mount an empty folder, and the node would never start.
func checkSharedFiles(ctx context.Context, image, dir string) error {
	_, err := kindhost.RunBriefly(ctx, bindMount(dir), "--entrypoint=cat", "--", image, sharedMount+"/"+stagesFile)
	if err != nil && notShared.MatchString(err.Error()) {
		return fmt.Errorf("the Docker engine cannot see plumbline's files in %s, as when plumbline runs in a container with docker.sock mounted; "+
			"set %s to a folder that has the same path for both, or use --cluster local, which needs no Docker\n%w", dir, build.CacheVariable, err)
	}
	return err
}

// bindMount gives a container the shared folder. Unlike the volume that kind asks for, it creates nothing on the engine's machine.
func bindMount(dir string) string {
	return `--mount=type=bind,target=` + sharedMount + `,"source=` + strings.ReplaceAll(dir, `"`, `""`) + `"`
}

var notShared = regexp.MustCompile(`(?i)source path does not exist|no such file|not shared from the host`)

// createNode has kind start the container and run kubeadm in it.
func (c *Cluster) createNode(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, createTimeout, fmt.Errorf("kind was not done after %s", createTimeout))
	defer cancel()
	if err := errors.Join(c.writeFiles(), kindhost.FitEngine(ctx, c.parts.NodeImage), c.dir.Claim(c.node)); err != nil {
		return err
	}
	if err := checkSharedFiles(ctx, c.parts.NodeImage, c.dir.Path(sharedDir)); err != nil {
		return err
	}
	var createErr error
	created := make(chan struct{})
	go func() {
		defer close(created)
		// A node that fails is retained, so that it can be asked why.
		createErr = kindProvider().Create(c.kindName, cluster.CreateWithV1Alpha4Config(c.kindConfig()),
			cluster.CreateWithKubeconfigPath(c.GetKubeconfig()), cluster.CreateWithRetain(true))
	}()
	select {
	case <-created:
		err := c.explain(ctx, createErr)
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return errors.Join(context.Cause(ctx), c.abortCreation(context.WithoutCancel(ctx), created))
}

// abortCreation returns once no container can appear any more. kind takes no context: it gives up when its container is gone,
// but may be yet to start one. And Docker goes on making a container after Ctrl-C has ended the command that asked for it.
func (c *Cluster) abortCreation(ctx context.Context, kindDone <-chan struct{}) error {
	const interval, afterwards = 500 * time.Millisecond, 4
	for rounds := 0; rounds < afterwards; time.Sleep(interval) {
		if err := docker.Remove(ctx, c.node); err != nil {
			return err
		}
		select {
		case <-kindDone:
			rounds++
		default:
		}
	}
	return nil
}

// loadImages gives the node the images in an archive.
func (c *Cluster) loadImages(path string) error {
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	nodes, err := kindProvider().ListNodes(c.kindName)
	if err != nil {
		return err
	}
	if len(nodes) != 1 {
		return fmt.Errorf("the container %s is gone", c.node)
	}
	return nodeutils.LoadImageArchive(nodes[0], archive)
}
