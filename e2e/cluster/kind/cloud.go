package kind

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const simulatorPort = "4566"

// Cloud returns the simulated cloud, or nil while the cluster is not running.
func (c *Cluster) Cloud() provider.Cloud { return c.cloud }

// AWS returns a client that steers the simulated AWS. It is nil without [WithAWS], and while the cluster is not running.
func (c *Cluster) AWS() *aws.Client { return awsprovider.ClientOf(c.cloud) }

// startSimulator returns once it answers through the API server's proxy, since the controller ends if its first call fails.
func (c *Cluster) startSimulator(ctx context.Context, name string) error {
	config := c.KubernetesRestConfig()
	config.Timeout = time.Minute
	admin, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	c.cloud = c.provider.Cloud(admin, fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s:%s/proxy", config.Host, metav1.NamespaceSystem, name, simulatorPort))
	if err := kube.CreateAll(ctx, c.api, c.simulatorObjects(name)...); err != nil {
		return err
	}
	return kube.Poll(ctx, "the simulated cloud", readyTimeout, func(ctx context.Context) error {
		var pod corev1.Pod
		if err := c.api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}, &pod); err != nil {
			return err
		}
		if err := c.trackPod(ctx, name, &pod); err != nil {
			return err
		}
		c.simulatorIP = pod.Status.PodIP
		return c.cloud.Ping(ctx)
	})
}

// simulatorObjects keep the simulator off the node's own network, which the machine and every kind cluster on it share.
// Whoever reaches it can create Nodes, and only the node has a route to its pods.
func (c *Cluster) simulatorObjects(name string) []client.Object {
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
	podIP := corev1.EnvVar{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}}
	return append(kube.Grant(rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: meta.Name}, kube.SimulatorWrites()...),
		&corev1.ServiceAccount{ObjectMeta: meta},
		&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
			NodeName: c.node, ServiceAccountName: meta.Name,
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers: []corev1.Container{{
				Name: meta.Name, Image: build.SimulatorImage, ImagePullPolicy: corev1.PullNever,
				Args: []string{"--listen=$(POD_IP):" + simulatorPort}, Env: append(apiServerAt(c.nodeIP), podIP), Resources: fairShare(),
			}},
		}})
}

// installCloud makes the ledger's namespace, and lets in whoever keeps it: the simulator, or else Karpenter's own process.
func (c *Cluster) installCloud(ctx context.Context) error {
	if err := kube.CreateAll(ctx, c.api, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cloud.LedgerNamespace}}); err != nil {
		return err
	}
	c.cloud = c.provider.Cloud(c.adminHTTP, "")
	if simulator := c.provider.Source().Simulator; simulator != nil {
		return c.startSimulator(ctx, simulator.Program)
	}
	return kube.CreateAll(ctx, c.api, cloudRoles()...)
}

// cloudRoles let the kwok provider keep the simulated cloud's ledger, and play its nodes' drivers. Confined to that, they leave the chart's own RBAC to be tested as it is.
func cloudRoles() []client.Object {
	meta := metav1.ObjectMeta{Namespace: cloud.LedgerNamespace, Name: "ledger"}
	rule := kube.Write("", "configmaps")
	rule.Verbs = append(rule.Verbs, "get", "list")
	return append(kube.Bind("plumbline-drivers", karpenterAccount(), kube.DriverWrites()...),
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}},
		&rbacv1.RoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
			Subjects:   []rbacv1.Subject{karpenterAccount()},
		})
}
