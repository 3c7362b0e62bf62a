package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// stub is a cluster whose API server only knows its version.
type stub struct {
	Cluster
	cloud     stubCloud
	host      string
	karpenter string
	upgradeTo string
	alive     context.Context
	die       context.CancelCauseFunc
	logs      []string
}

type stubCloud struct {
	provider.Cloud
	unimplemented error
}

func (c stubCloud) UnimplementedCall(context.Context) error { return c.unimplemented }

func newStub(t *testing.T, karpenter string) *stub {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"gitVersion": "v1.37.2"}`) }))
	t.Cleanup(server.Close)
	c := &stub{host: server.URL, karpenter: karpenter}
	c.alive, c.die = context.WithCancelCause(t.Context())
	return c
}

func (c *stub) Alive() context.Context                       { return c.alive }
func (*stub) Clock() *clock.Clock                            { return nil }
func (*stub) HealthChecks() []health.Check                   { return nil }
func (c *stub) Cloud() provider.Cloud                        { return c.cloud }
func (*stub) Isolation([]capability.Capability) Isolation    { return Dedicated{} }
func (c *stub) KubernetesRestConfig() *rest.Config           { return &rest.Config{Host: c.host} }
func (*stub) StopKarpenter(context.Context) error            { return nil }
func (c *stub) GatherLogs(context.Context) ([]string, error) { return c.logs, nil }

func (c *stub) KarpenterMetrics(context.Context) ([]byte, error) {
	return fmt.Appendf(nil, "karpenter_build_info{version=%q} 1\n", c.karpenter), nil
}

func (c *stub) UpgradeKarpenter(context.Context, map[string]string) error {
	c.karpenter, c.upgradeTo = c.upgradeTo, c.karpenter
	return nil
}

func (c *stub) RollBackKarpenter(ctx context.Context, settings map[string]string) error {
	return c.UpgradeKarpenter(ctx, settings)
}

// upgrade has a provider's numbers, which are not the core's.
var upgrade = Releases{
	Origin: release.Pair{Karpenter: "v1.14.4", Kubernetes: "v1.37.2"}, OriginCore: "v1.14.3",
	Target: release.Pair{Karpenter: "v1.15.0", Kubernetes: "v1.37.2"}, TargetCore: "v1.15.0",
}

func open(t *testing.T, c Cluster, releases Releases) *Session {
	t.Helper()
	s := NewSession(c, releases, nil, nil)
	t.Cleanup(func() { s.StopWatching(context.Background()) })
	return s
}

func TestSessionFollowsAnUpgradeAndItsRollback(t *testing.T) {
	g, c := NewWithT(t), newStub(t, "v1.14.4")
	c.upgradeTo = "v1.15.0"
	s := open(t, c, upgrade)
	g.Expect(s.Connect(t.Context())).To(Succeed())
	g.Expect(s.RunningCore()).To(Equal("v1.14.3"))

	g.Expect(s.StopKarpenter(t.Context())).To(Succeed())
	g.Expect(s.KarpenterStopped()).To(BeTrue())
	g.Expect(s.UpgradeKarpenter(t.Context(), nil)).To(Succeed())
	g.Expect(s.KarpenterStopped()).To(BeFalse())
	g.Expect(s.RunningCore()).To(Equal("v1.15.0"))

	g.Expect(s.RollBackKarpenter(t.Context(), nil)).To(Succeed())
	g.Expect(s.Running()).To(Equal(upgrade.Origin))
	g.Expect(s.RunningCore()).To(Equal("v1.14.3"))
	g.Expect(s).To(And(HaveField("Reported", upgrade.Origin), HaveField("UpgradedTo", upgrade.Target)))
}

func TestSessionRefusesAnotherVersionThanWasAskedFor(t *testing.T) {
	t.Run("at the start", func(t *testing.T) {
		err := open(t, newStub(t, "v1.8.2"), upgrade).Connect(t.Context())
		NewWithT(t).Expect(err).To(MatchError(HavePrefix(`Karpenter v1.14.4 was asked for, but the running controller reports "v1.8.2"`)))
	})
	t.Run("after an upgrade that changed nothing", func(t *testing.T) {
		c := newStub(t, "v1.14.4")
		c.upgradeTo = "v1.14.4"
		err := open(t, c, upgrade).UpgradeKarpenter(t.Context(), nil)
		NewWithT(t).Expect(err).To(MatchError(&WrongVersionError{Asked: upgrade.Target, Reported: upgrade.Origin}))
	})
	t.Run("unless none was", func(t *testing.T) {
		g, s := NewWithT(t), open(t, newStub(t, "v1.8.2"), Releases{})
		g.Expect(s.Connect(t.Context())).To(Succeed())
		g.Expect(s.Running()).To(Equal(release.Pair{Karpenter: "v1.8.2", Kubernetes: "v1.37.2"}))
	})
}

func TestACrashIsKarpentersUnlessTheCloudCausedIt(t *testing.T) {
	crash, unimplemented := &health.CrashError{Status: 2}, errors.New("no such call")
	for name, test := range map[string]struct {
		cloud error
		want  health.Report
	}{
		"every call was answered": {nil, health.Report{Crash: crash}},
		"one was not":             {unimplemented, health.Report{Broken: unimplemented}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newStub(t, "")
			c.cloud.unimplemented = test.cloud
			c.die(crash)
			NewWithT(t).Expect(NewSession(c, upgrade, nil, nil).StopWatching(t.Context())).To(Equal(test.want))
		})
	}
}
