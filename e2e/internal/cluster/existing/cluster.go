package existing

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/fault"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
)

var errNotOurs = errors.New("the cluster is not plumbline's")

// Cluster is a run's handle on the user's cluster.
type Cluster struct {
	plan   *Plan
	config *rest.Config
	http   *http.Client
	api    client.Client
	leader *leader.Finder
	alive  context.Context
	die    context.CancelCauseFunc
	// owner is that of what the next spec creates.
	owner []metav1.OwnerReference
	// watch is nil while plumbline is restarting Karpenter, and stopRenewing unless it has stopped it.
	watch        atomic.Pointer[leaderWatch]
	stopRenewing func()
}

// Open returns the cluster once nothing is left in it of the run's earlier specs, and its Karpenter is seen to be up.
func (p *Plan) Open(ctx context.Context) (*Cluster, error) {
	c, err := p.connect()
	if err != nil {
		return nil, err
	}
	return c, c.ready(ctx)
}

func (c *Cluster) ready(ctx context.Context) (err error) {
	if err := c.Destroy(ctx); err != nil {
		return err
	}
	if c.owner, err = c.createOwner(ctx); err != nil {
		return about("creating the CertificateSigningRequest with which the spec's objects expire", err)
	}
	return c.awaitKarpenter(ctx)
}

func (p *Plan) connect() (_ *Cluster, err error) {
	c := &Cluster{plan: p}
	c.alive, c.die = context.WithCancelCause(context.Background())
	if c.config, c.api, err = p.Access.connect(); err != nil {
		return nil, err
	}
	if c.http, err = rest.HTTPClientFor(c.config); err != nil {
		return nil, err
	}
	c.leader, err = leader.NewFinder(c.config)
	return c, err
}

// KubernetesRestConfig returns the user's client configuration.
func (c *Cluster) KubernetesRestConfig() *rest.Config { return rest.CopyConfig(c.config) }

// Alive ends when a spec has more nodes than it may, or Karpenter is seen to end.
func (c *Cluster) Alive() context.Context { return c.alive }

// UpgradeKarpenter refuses.
func (*Cluster) UpgradeKarpenter(context.Context, map[string]string) error { return errNotOurs }

// RollBackKarpenter refuses.
func (*Cluster) RollBackKarpenter(context.Context, map[string]string) error { return errNotOurs }

// OutageEndsKarpenter is true of any Karpenter that elects a leader.
func (*Cluster) OutageEndsKarpenter() bool { return true }

// UpgradeKubernetes refuses.
func (*Cluster) UpgradeKubernetes(context.Context) error { return errNotOurs }

// Keep refuses.
func (*Cluster) Keep() error { return errNotOurs }

// GetKubeconfig returns the path that the user gave.
func (c *Cluster) GetKubeconfig() string { return c.plan.Kubeconfig }

// GatherLogs returns none: they tell of everything in the cluster, and artifacts get published.
func (*Cluster) GatherLogs(context.Context) ([]string, error) { return nil, nil }

// KarpenterMetrics scrapes the URL that the user gave, or else the pod that leads.
func (c *Cluster) KarpenterMetrics(ctx context.Context) ([]byte, error) {
	if c.plan.MetricsURL != "" {
		return kube.Fetch(ctx, &http.Client{Timeout: time.Minute}, c.plan.MetricsURL)
	}
	return c.leader.Metrics(ctx)
}

// Isolation keeps a spec to its own objects.
func (c *Cluster) Isolation([]capability.Capability) cluster.Isolation { return c.newShared() }

// Cloud is the one that a cluster from `plumbline up` has. On any other, a spec that would use it is skipped.
func (*Cluster) Cloud() provider.Cloud { return providers.Default().Cloud(nil, "") }

// KarpenterMetricsURL returns the one that the user gave.
func (c *Cluster) KarpenterMetricsURL() string { return c.plan.MetricsURL }

// AuditLog returns the one that the user gave.
func (c *Cluster) AuditLog() string { return c.plan.AuditLog }

// Proxy returns nil.
func (*Cluster) Proxy() *fault.Proxy { return nil }

// Clock is the machine's.
func (*Cluster) Clock() *clock.Clock { return nil }

// Destroy puts Karpenter back, and removes what the run has in the cluster.
func (c *Cluster) Destroy(ctx context.Context) error {
	return errors.Join(c.restoreKarpenter(ctx), c.sweep(ctx))
}

func (c *Cluster) sweep(ctx context.Context) error {
	return (&sweeper{config: c.config, api: c.api, labelled: client.MatchingLabels{RunLabel: c.plan.Run}}).sweep(ctx, c.plan.WaitLimit)
}

func (c *Cluster) record(ctx context.Context, options history.Options) (*history.Recorder, error) {
	options.AuditLog, options.EventsApart = c.plan.AuditLog, c.plan.EventsApart
	options.NodeClass, options.SecretNodeClass, options.Shared = c.plan.NodeClass.GroupVersionKind(), true, true
	return options.Start(ctx, c.config)
}
