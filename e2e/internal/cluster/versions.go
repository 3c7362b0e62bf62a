package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/discovery"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/metrics"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// reportTimeout allows for an API server that has only just come back.
const reportTimeout = 30 * time.Second

// WrongVersionError says that the cluster is not what was asked for, so that no result on it would mean what it says.
type WrongVersionError struct{ Asked, Reported release.Pair }

func (e *WrongVersionError) Error() string {
	if e.Asked.Kubernetes != e.Reported.Kubernetes {
		return fmt.Sprintf("Kubernetes %s was asked for, but the running API server reports %q", e.Asked.Kubernetes, e.Reported.Kubernetes)
	}
	return fmt.Sprintf("Karpenter %s was asked for, but the running controller reports %q; `plumbline cache prune --all` has it built again",
		e.Asked.Karpenter, e.Reported.Karpenter)
}

// askVersions asks the running API server and controller what they are. Without metrics the controller cannot say.
func (s *Session) askVersions(ctx context.Context) (reported release.Pair, _ error) {
	config := kube.Unthrottled(s.Cluster.KubernetesRestConfig())
	config.Timeout = reportTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return reported, err
	}
	err = kube.Poll(ctx, "the versions that run", reportTimeout, func(ctx context.Context) error {
		info, err := server.ServerVersion()
		if err != nil {
			return err
		}
		reported.Kubernetes = info.GitVersion
		if !s.Lacks.Supports(capability.Metrics) {
			return nil
		}
		scrape, err := s.Cluster.KarpenterMetrics(ctx)
		if reported.Karpenter = metrics.BuildVersion(scrape); err == nil && reported.Karpenter == "" && s.Target != (release.Pair{}) {
			return errors.New("karpenter_build_info names no version")
		}
		return err
	})
	return reported, err
}

func (s *Session) checkVersions(ctx context.Context) (release.Pair, error) {
	reported, err := s.askVersions(ctx)
	if err == nil && s.Target != (release.Pair{}) && reported != s.running {
		err = &WrongVersionError{Asked: s.running, Reported: reported}
	}
	return reported, err
}
