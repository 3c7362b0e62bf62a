package existing

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube/metrics"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const auditTimeout = 15 * time.Second

// findCapabilities detects what it can, and checks what the user has declared as far as it can.
func (c *Cluster) findCapabilities(ctx context.Context, otherPools int) error {
	p := c.plan
	if p.CloudFile == "" && p.declares(capability.SimulatedWorld) {
		p.Described.Roles = role.World()
		p.Described.Roles.Fault = role.Fault{}
	}
	p.Lacks = p.Described.Roles.Lacks()
	p.Lacks[capability.RealKubelet] = "only --cluster kind has one that specs may use"
	if p.Deployment == "" {
		p.Lacks[capability.KarpenterControl] = "--karpenter-deployment does not name the one that specs may restart"
	} else if err := c.findController(ctx); err != nil {
		return err
	}
	if otherPools > 0 {
		p.Lacks[capability.NoOtherPools] = "the cluster has other NodePools"
	}
	if !p.declares(capability.QuickNodes) && p.NodeClass.GroupVersionKind() != kwokNodeClass {
		p.Lacks[capability.QuickNodes] = "not declared with --capability"
	}
	return errors.Join(c.findAuditLog(ctx), c.findMetrics(ctx), c.findWorld(ctx))
}

func (p *Plan) declares(c capability.Capability) bool { return slices.Contains(p.Declared, string(c)) }

func (c *Cluster) findAuditLog(ctx context.Context) error {
	if c.plan.AuditLog == "" {
		c.plan.Lacks[capability.AuditLog] = "none was given with --audit-log"
		return nil
	}
	recorder, err := c.record(ctx, history.Options{Includes: func(history.Ref, map[string]string) bool { return false }})
	if err != nil {
		return err
	}
	defer recorder.Stop()
	limited, cancel := context.WithTimeoutCause(ctx, auditTimeout, fmt.Errorf("a request did not show in it within %s", auditTimeout))
	defer cancel()
	if _, err := recorder.Sync(limited); err != nil && ctx.Err() == nil {
		return usererr.BadInput(fmt.Errorf("--audit-log %s is not this cluster's live JSON log of all writes: %w", c.plan.AuditLog, err))
	}
	return context.Cause(ctx)
}

func (c *Cluster) findMetrics(ctx context.Context) error {
	scrape, err := c.KarpenterMetrics(ctx)
	if err == nil && len(metrics.Lines(scrape, metrics.BuildInfo)) == 0 {
		err = errors.New("they are not Karpenter's")
	}
	switch {
	case errors.As(err, new(*url.Error)) && c.plan.MetricsURL != "":
		return fmt.Errorf("--metrics-url does not answer, so Karpenter is down or is not there: %w", err)
	case err != nil && c.plan.MetricsURL != "":
		return usererr.BadInput(fmt.Errorf("--metrics-url gives no metrics: %w", err))
	case err != nil:
		c.plan.Lacks[capability.Metrics] = "no --metrics-url was given, and " + text.Line(err.Error(), listWidth)
	}
	if version := metrics.BuildVersion(scrape); version != "" {
		c.plan.Karpenter = text.Line(version, listWidth)
	}
	return nil
}

func (c *Cluster) findWorld(ctx context.Context) error {
	err := c.api.Get(ctx, client.ObjectKey{Name: cloud.LedgerNamespace}, &corev1.Namespace{})
	c.plan.Described.Simulated = c.plan.Described.Simulated || err == nil
	if !c.plan.declares(capability.SimulatedWorld) {
		c.plan.Lacks[capability.SimulatedWorld] = "this cluster's machines are its own provider's"
		c.plan.Lacks[capability.KWOKProvider] = "plumbline's own build of it was not declared"
		return nil
	}
	if apierrors.IsNotFound(err) || c.plan.NodeClass.GroupVersionKind() != kwokNodeClass {
		return usererr.BadInput(fmt.Errorf("--capability %s applies only to a KWOKNodeClass on a cluster from `plumbline up`", capability.SimulatedWorld))
	}
	return err
}
