package local

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plumbline/plumbline/e2e/internal/build"
)

func TestClustersNeverShareAPort(t *testing.T) {
	g := NewWithT(t)
	// Unclaimed, this many random ports would collide almost surely.
	const clusters = 100
	taken := sets.New[port]()
	for range clusters {
		p, err := claimPorts()
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(p.release)
		taken.Insert(p.etcd, p.etcdPeer, p.apiServer, p.metrics, p.health)
	}
	g.Expect(taken).To(HaveLen(5 * clusters))
}

func TestComponentThatDiesAtBootIsQuoted(t *testing.T) {
	g := NewWithT(t)
	cache, binaries := t.TempDir(), t.TempDir()
	t.Setenv(build.CacheVariable, cache)
	g.Expect(os.WriteFile(filepath.Join(binaries, etcd), []byte("#!/bin/sh\necho 'no space left on device' >&2\nexit 1\n"), 0o700)).To(Succeed())
	cluster := NewProvider()
	cluster.binaries = build.Binaries{ControlPlane: binaries, Kwok: binaries, Karpenter: binaries}

	_, err := cluster.Create(t.Context())
	g.Expect(err).To(MatchError("starting the cluster: etcd ended (exit status 1)\nthe end of its log:\n  no space left on device"))
	g.Expect(os.ReadDir(filepath.Join(cache, "clusters"))).To(BeEmpty())
	g.Expect(cluster.GetKubeconfig()).To(BeEmpty())
	g.Expect(cluster.AuditLog()).To(BeEmpty())
	g.Expect(cluster.GatherLogs(t.Context())).Error().To(HaveOccurred())
	g.Expect(context.Cause(cluster.Alive())).To(MatchError("cluster plumbline is not running"))
	g.Expect(cluster.Destroy(t.Context())).To(Succeed())
}
