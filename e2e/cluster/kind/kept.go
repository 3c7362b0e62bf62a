package kind

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const keptFile = "kind.json"

// kept is what another program needs to start Karpenter as this one would.
type kept struct {
	Node    string
	Charted *appsv1.Deployment
}

// Keep leaves the cluster running after this program has ended, until `plumbline down`.
func (c *Cluster) Keep() error {
	if c.dir == nil {
		return c.notRunning()
	}
	if err := errors.Join(c.dir.Store(keptFile, kept{c.node, c.charted}), c.dir.Keep(nil)); err != nil {
		return err
	}
	c.containers.close()
	c.dir.Unlock()
	c.dir, c.cloud = nil, nil
	return nil
}

// RestartKept is how `plumbline up --restart` gives the Karpenter of a kept cluster other settings.
func RestartKept(ctx context.Context, dir *clusterdir.Dir, p provider.Provider, settings map[string]string) error {
	state, err := text.ReadJSON[kept](dir.Path(keptFile))
	if err != nil {
		return err
	}
	c := &Cluster{dir: dir, provider: p, node: state.Node, charted: state.Charted}
	if err := c.connect(); err != nil {
		return err
	}
	defer c.containers.close()
	return c.rollOut(ctx, nil, func() error {
		return c.configure(ctx, settings, func(deployment *appsv1.Deployment) {
			metav1.SetMetaDataAnnotation(&deployment.Spec.Template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
		})
	})
}
