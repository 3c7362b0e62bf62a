package local

import (
	"context"
	"path/filepath"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/registration"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// install creates what Karpenter and kwok need before they start.
func (c *Cluster) install(ctx context.Context, api client.Client) error {
	crdsServed, err := kube.InstallCRDs(ctx, api, filepath.Join(c.binaries.Karpenter, build.CRDsDir))
	if err != nil {
		return err
	}
	ledger := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cloud.LedgerNamespace}}
	if c.virtualClock {
		metav1.SetMetaDataAnnotation(&ledger.ObjectMeta, cluster.VirtualClockAnnotation, "true")
	}
	if err := kube.CreateAll(ctx, api, slices.Concat(registration.Policy(), permissions(c.provider.NodeClassKind().Group), []client.Object{ledger})...); err != nil {
		return err
	}
	return c.supervisor.await(ctx, apiServer, crdsServed)
}

// permissions lets Karpenter, the simulator and kwok read everything, and write what their jobs call for.
func permissions(classGroup string) []client.Object {
	user := func(name string) rbacv1.Subject {
		return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}
	}
	return slices.Concat(
		kube.Grant(user(karpenterUser), append(kube.DriverWrites(),
			kube.Write("karpenter.sh", rbacv1.ResourceAll),
			kube.Write(classGroup, rbacv1.ResourceAll),
			kube.Write("autoscaling.x-k8s.io", rbacv1.ResourceAll),
			kube.Write(coordinationv1.GroupName, "leases"),
			kube.Write("", "nodes", "nodes/status", "pods", "pods/eviction", "events", "configmaps"))...),
		kube.Grant(user(cloudUser), kube.SimulatorWrites()...),
		kube.Grant(user(kwokUser), kube.KwokWrites()...))
}
