// Package leader reaches a Karpenter that runs in pods: the one that holds the lease, through the API server's proxy.
package leader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// LeaseName is Karpenter's default.
const LeaseName = "karpenter-leader-election"

// The names that Karpenter's charts give to its ports.
const (
	HealthPort  = "http"
	MetricsPort = "http-metrics"
)

// Finder looks for the leader of one cluster.
type Finder struct {
	core   *coreclient.CoreV1Client
	leases *coordinationclient.CoordinationV1Client
}

// NewFinder returns a finder.
func NewFinder(config *rest.Config) (*Finder, error) {
	config = kube.Unthrottled(config)
	config.Timeout = time.Minute
	core, coreErr := coreclient.NewForConfig(config)
	leases, leasesErr := coordinationclient.NewForConfig(config)
	return &Finder{core, leases}, errors.Join(coreErr, leasesErr)
}

// Pod returns the leader.
func (f *Finder) Pod(ctx context.Context) (*corev1.Pod, error) {
	leases, err := f.leases.Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + LeaseName})
	if err != nil {
		return nil, err
	}
	var held []coordinationv1.Lease
	for _, lease := range leases.Items {
		if ptr.Deref(lease.Spec.HolderIdentity, "") != "" {
			held = append(held, lease)
		}
	}
	if len(held) != 1 {
		return nil, fmt.Errorf("%d leases named %s are held", len(held), LeaseName)
	}
	// The holder is the host's name, which is the pod's, and a random part.
	name, _, _ := strings.Cut(*held[0].Spec.HolderIdentity, "_")
	return f.core.Pods(held[0].Namespace).Get(ctx, name, metav1.GetOptions{})
}

// Get returns the body at a path on one of a pod's named ports.
func (f *Finder) Get(ctx context.Context, pod *corev1.Pod, portName, path string) ([]byte, error) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == portName {
				return f.core.Pods(pod.Namespace).ProxyGet("http", pod.Name, strconv.Itoa(int(port.ContainerPort)), path, nil).DoRaw(ctx)
			}
		}
	}
	return nil, fmt.Errorf("the pod %s has no port named %s", pod.Name, portName)
}

// Container names the controller among a pod's containers, by its port.
func Container(pod *corev1.Pod) string {
	for _, container := range pod.Spec.Containers {
		if slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == HealthPort }) {
			return container.Name
		}
	}
	return pod.Spec.Containers[0].Name
}

// LastWords returns the end of the log of a container's run that began at a time, and has just ended. Some of the next run's may precede it.
func (f *Finder) LastWords(ctx context.Context, pod *corev1.Pod, container string, began time.Time) ([]byte, error) {
	// A fatal error prints the stack of every goroutine after its first line.
	const lines = 100_000
	// The time is rounded down to a second, in which an earlier run may still have written.
	since := metav1.NewTime(began.Add(time.Second))
	var logs [][]byte
	var failures error
	// The kubelet restarts a container before the pod's status says so. In this order, one of the two is the run's own log whenever it does.
	for _, previous := range []bool{false, true} {
		log, err := f.core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container, Previous: previous, SinceTime: &since, TailLines: new(int64(lines))}).DoRaw(ctx)
		if failures = errors.Join(failures, err); err == nil && len(log) > 0 {
			logs = append(logs, log)
		}
	}
	if len(logs) == 0 {
		return nil, failures
	}
	return bytes.Join(logs, []byte("\n")), nil
}

// Metrics scrapes the leader.
func (f *Finder) Metrics(ctx context.Context) ([]byte, error) {
	pod, err := f.Pod(ctx)
	if err != nil {
		return nil, fmt.Errorf("finding Karpenter's leader: %w", err)
	}
	return f.Get(ctx, pod, MetricsPort, "/metrics")
}
