package kindcluster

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
	"github.com/plumbline/plumbline/kwok/aws"
)

const simulatorPort = "4566"

// AWS returns a client that steers the simulated AWS, through the API server's proxy. It is nil on another provider.
func (c *Cluster) AWS() *aws.Client { return c.simulator }

// startAWS returns once the simulated AWS answers, since the controller ends if its first call fails.
func (c *Cluster) startAWS(ctx context.Context) error {
	config := c.KubernetesRestConfig()
	config.Timeout = time.Minute
	admin, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	c.simulator = &aws.Client{
		HTTP: admin,
		URL:  fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s:%s/proxy", config.Host, metav1.NamespaceSystem, simulatedAWS, simulatorPort),
	}
	if err := kube.CreateAll(ctx, c.api, c.simulatorObjects()...); err != nil {
		return err
	}
	return kube.Poll(ctx, "the simulated AWS", readyTimeout, func(ctx context.Context) error {
		var pod corev1.Pod
		if err := c.api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: simulatedAWS}, &pod); err != nil {
			return err
		}
		if err := c.trackPod(ctx, simulatedAWS, &pod); err != nil {
			return err
		}
		c.simulatorIP = pod.Status.PodIP
		_, err := c.simulator.Account(ctx)
		return err
	})
}

// simulatorObjects keep the simulator off the node's own network, which the machine and every kind cluster on it share.
// Whoever reaches it can create Nodes, and only the node has a route to its pods.
func (c *Cluster) simulatorObjects() []client.Object {
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: simulatedAWS}
	podIP := corev1.EnvVar{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}}
	return append(kube.Grant(rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: meta.Name}, kube.Write("", "nodes", "configmaps")),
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
