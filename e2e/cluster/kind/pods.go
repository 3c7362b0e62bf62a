package kind

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

const apiServerPort = "6443"

// apiServerAt points a pod past the Service "kubernetes", which is dead without kube-proxy.
func apiServerAt(host string) []corev1.EnvVar {
	return []corev1.EnvVar{{Name: "KUBERNETES_SERVICE_HOST", Value: host}, {Name: "KUBERNETES_SERVICE_PORT", Value: apiServerPort}}
}

// fairShare keeps the control plane from starving a pod on a busy machine, as it would one that requests nothing.
func fairShare() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}}
}

// trackPod follows a pod as a component, or says why it does not run yet.
func (c *Cluster) trackPod(ctx context.Context, component string, pod *corev1.Pod) error {
	if pod.Status.PodIP == "" || pod.Status.Phase != corev1.PodRunning {
		return fmt.Errorf("its pod is %s%s", pod.Status.Phase, problemsOf(pod))
	}
	return c.containers.track(ctx, component, pod.Namespace, pod.Name)
}

func problemsOf(pod *corev1.Pod) (problems string) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Message != "" {
			problems += "; " + condition.Message
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			problems += "; " + waiting.Reason + " " + waiting.Message
		}
	}
	return problems
}

// kwokObjects run kwok inside the node, so that removing the container removes the whole cluster.
func (c *Cluster) kwokObjects() []client.Object {
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: kwok}
	return append(kube.Grant(rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: meta.Name}, kube.KwokWrites()...),
		&corev1.ServiceAccount{ObjectMeta: meta},
		&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
			NodeName: c.node, HostNetwork: true, ServiceAccountName: kwok,
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Volumes:     []corev1.Volume{{Name: "shared", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: sharedMount}}}},
			Containers: []corev1.Container{{
				Name: kwok, Image: build.KwokImage, ImagePullPolicy: corev1.PullNever,
				Args: kube.KwokFlags(sharedMount+"/"+stagesFile, ":"+kwokPort), Env: apiServerAt("127.0.0.1"), Resources: fairShare(),
				VolumeMounts: []corev1.VolumeMount{{Name: "shared", MountPath: sharedMount, ReadOnly: true}},
			}},
		}})
}
