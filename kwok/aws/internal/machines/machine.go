package machines

import (
	"context"
	"log"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	// bootDelay lets the controller's cache learn a claim's provider ID before the Node appears.
	bootDelay = 200 * time.Millisecond
	// strayNodeDelay leaves Karpenter time to delete the Node of an orphan that it has terminated.
	strayNodeDelay = 5 * time.Second
	// silenceDelay is how long Kubernetes waits for a kubelet's heartbeat.
	silenceDelay  = 50 * time.Second
	retryInterval = time.Second
	writeTimeout  = 30 * time.Second
)

// readyAnnotation is that of package stages, which is not among the simulator's sources.
const readyAnnotation = "plumbline.test/ready"

// machine is one instance's work in the cluster.
type machine struct {
	cluster client.Client
	plan    plan
	stray   bool

	// remembered lasts until the machine is forgotten, and running until then or its end.
	remembered, running context.Context
	drop, halt          context.CancelFunc
	writing             sync.Mutex
}

func newMachine(cluster client.Client, p plan, stray bool) *machine {
	m := &machine{cluster: cluster, plan: p, stray: stray}
	m.remembered, m.drop = context.WithCancel(context.Background())
	m.running, m.halt = context.WithCancel(m.remembered)
	return m
}

// write changes the cluster unless the period is over. A change is never cut short, as the server might yet apply it later.
func (m *machine) write(period context.Context, change func(context.Context) error) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	select {
	case <-period.Done():
		return nil
	default:
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(period), writeTimeout)
	defer cancel()
	return change(ctx)
}

// writeAfter waits, and then writes until that succeeds or the period is over.
func (m *machine) writeAfter(period context.Context, delay time.Duration, what string, change func(context.Context) error) {
	select {
	case <-period.Done():
		return
	case <-time.After(delay):
	}
	_ = wait.PollUntilContextCancel(period, retryInterval, true, func(context.Context) (bool, error) {
		err := m.write(period, change)
		if err != nil {
			log.Printf("%s of %s: %v", what, m.plan.NodeName, err)
		}
		return err == nil, nil
	})
}

func (m *machine) launch() error {
	entry, err := m.plan.ledgerEntry()
	if err != nil {
		return err
	}
	return m.write(m.running, func(ctx context.Context) error { return m.cluster.Create(ctx, entry) })
}

// boot creates the Node once Karpenter has noted the launch, as no real machine is quicker, or has long failed to.
func (m *machine) boot(claims *claims, takes time.Duration) {
	booted, delay := m.plan, time.Duration(0)
	if !m.stray {
		booted.NodeClaim, delay = claims.await(m.running, booted.ProviderID), max(takes, bootDelay)
	}
	booted.BootsAt, booted.Booted = time.Now().Add(delay), true
	m.writeAfter(m.running, delay, "creating the Node", func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(m.cluster.Create(ctx, booted.node()))
	})
	m.writeAfter(m.running, 0, "recording the boot", func(ctx context.Context) error {
		entry, err := booted.ledgerEntry()
		if err != nil {
			return err
		}
		return client.IgnoreNotFound(m.cluster.Update(ctx, entry))
	})
}

func (m *machine) end() error {
	m.halt()
	return m.write(m.remembered, func(ctx context.Context) error {
		if m.stray {
			go m.writeAfter(m.remembered, strayNodeDelay, "deleting the Node", m.removeUnregisteredNode)
		} else {
			if err := m.removeUnregisteredNode(ctx); err != nil {
				return err
			}
			go m.writeAfter(m.remembered, silenceDelay, "silencing the Node", m.silenceNode)
		}
		return client.IgnoreNotFound(m.cluster.Delete(ctx, emptyEntry(m.plan.NodeName)))
	})
}

// removeUnregisteredNode does a cloud controller manager's job. A Node that Karpenter has adopted is Karpenter's to delete.
func (m *machine) removeUnregisteredNode(ctx context.Context) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node := &corev1.Node{}
		if err := m.cluster.Get(ctx, client.ObjectKey{Name: m.plan.NodeName}, node); err != nil {
			return err
		}
		if controllerutil.ContainsFinalizer(node, karpv1.TerminationFinalizer) {
			return nil
		}
		// Karpenter may be adopting it just now.
		return m.cluster.Delete(ctx, node, client.Preconditions{ResourceVersion: &node.ResourceVersion})
	}))
}

// silenceNode makes a Node that has outlived its instance unreachable. While it is Ready, Karpenter goes on draining it.
func (m *machine) silenceNode(ctx context.Context) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.plan.NodeName}}
	patch := client.MergeFrom(node.DeepCopy())
	node.Annotations = map[string]string{readyAnnotation: "unknown"}
	return client.IgnoreNotFound(m.cluster.Patch(ctx, node, patch))
}

// forget returns once a write that is under way has ended.
func (m *machine) forget() {
	m.writing.Lock()
	defer m.writing.Unlock()
	m.drop()
}
