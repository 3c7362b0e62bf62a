package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/cluster/fault"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
	"github.com/plumbline/plumbline/kwok/stages"
)

// Spec returns the spec that runs the case. The worker checks the invariants, as for any other.
func (c Case) Spec() catalog.Spec {
	spec := c.needs()
	spec.KnownIssues = knownIssues
	spec.Run = func(ctx context.Context, a *attempt.Attempt) {
		p := &executor{Attempt: a, Case: c, proxy: a.Cluster.Proxy(), replicas: map[string]int{}, heldSince: map[string]time.Time{}, heldUntil: map[string]time.Time{}}
		if err := p.run(ctx); err != nil {
			a.EndWith(err)
			ginkgo.Fail(err.Error())
		}
	}
	return spec
}

type executor struct {
	*attempt.Attempt
	Case
	proxy    *fault.Proxy
	replicas map[string]int
	// heldSince and heldUntil go by the resource whose watch is held.
	heldSince, heldUntil map[string]time.Time
}

func (p *executor) run(ctx context.Context) error {
	if p.proxy == nil {
		return errors.New("this type of cluster has no fault proxy")
	}
	p.proxy.Tripwire.Set(p.KillAfterWrite)
	defer p.proxy.Tripwire.Set(0)
	defer p.endFaults()
	p.step("creating " + p.Size())
	if err := p.setUp(ctx); err != nil {
		return err
	}
	if err := p.awaitStart(ctx); err != nil {
		return err
	}
	for _, action := range p.Actions {
		if err := p.pass(ctx, seconds(action.AfterSeconds)); err != nil {
			return err
		}
		p.step(action.String())
		if err := verbs[action.Do].act(p, ctx, action); err != nil {
			return fmt.Errorf("%s: %w", action, err)
		}
	}
	p.step("letting the last action take effect")
	if err := p.pass(ctx, observeAfterActions); err != nil {
		return err
	}
	p.step("removing every block, and waiting for the cluster to settle")
	if err := p.removeBlocks(ctx); err != nil {
		return err
	}
	if err := p.awaitRest(ctx); err != nil {
		return err
	}
	return p.noteEnd(ctx)
}

// observeAfterActions outlasts a nomination and a pass, so that Karpenter meets the budgets and PDBs as the case has them.
const observeAfterActions = 32 * time.Second

func (p *executor) step(doing string) {
	ginkgo.By(doing)
	p.NoteSteps()
}

func (p *executor) setUp(ctx context.Context) error {
	class, err := p.API.GroupVersionKindFor(p.NodeClass)
	if changes := chosen([]choice[cloud.Change]{
		{p.Reserved > 0, cloud.Reserve(cloud.Reservation{ID: "cr-explored", InstanceType: instanceTypes[0], Zone: fixtures.Zone, Count: p.Reserved})},
		{p.usesDevices(), cloud.InstallDRADriver(gpu.Whole)},
	}); err == nil && len(changes) > 0 {
		err = p.steer(ctx, changes...)
	}
	for _, workload := range p.Workloads {
		p.replicas[workload.Name] = workload.Replicas
	}
	for _, object := range p.objects(&karpv1.NodeClassReference{Group: class.Group, Kind: class.Kind, Name: p.NodeClass.GetName()}) {
		if err == nil {
			err = p.create(ctx, object)
		}
	}
	return err
}

// create records the object's kind too, as the invariants must know of DaemonSets, overlays and buffers.
func (p *executor) create(ctx context.Context, object client.Object) error {
	kind, kindErr := p.API.GroupVersionKindFor(object)
	namespaced, scopeErr := p.API.IsObjectNamespaced(object)
	if err := cmp.Or(kindErr, scopeErr); err != nil {
		return err
	}
	if namespaced {
		object.SetNamespace(p.Namespace)
	}
	if kind.Kind != "Deployment" {
		if err := p.Recorder.Watch(ctx, kind); err != nil {
			return err
		}
	}
	return p.Create(ctx, object)
}

// removeBlocks ends what would rightly keep the cluster from rest, and leaves it as little room as will do.
func (p *executor) removeBlocks(ctx context.Context) error {
	p.endFaults()
	var errs []error
	if p.Lacks.Supports(capability.KWOKProvider) {
		errs = append(errs, p.steer(ctx, cloud.Restock()))
	}
	for _, pool := range p.Pools {
		errs = append(errs, p.editPool(ctx, pool.Name, func(pool *karpv1.NodePool) {
			if pool.Spec.Template.Spec.ExpireAfter.Duration != nil {
				fixtures.NeverExpire()(pool)
			}
			for i, budget := range pool.Spec.Disruption.Budgets {
				if strings.Trim(budget.Nodes, "0%") == "" {
					pool.Spec.Disruption.Budgets[i].Nodes = "1"
				}
			}
		}))
	}
	for _, workload := range p.Workloads {
		pdb := fixtures.PDB(&metav1.ObjectMeta{Name: workload.Name})
		errs = append(errs, p.edit(ctx, p.named(pdb), func(pdb *policyv1.PodDisruptionBudget) {
			pdb.Spec.MinAvailable = nil
			// Pods that have nowhere to go use up any smaller allowance.
			fixtures.MaxUnavailable(lo.Ternary(p.mayStrand(), "100%", "1"))(pdb)
		}))
	}
	var nodes corev1.NodeList
	errs = append(errs, p.API.List(ctx, &nodes))
	for i, node := range nodes.Items {
		if node.Annotations[stages.ReadyAnnotation] != "" {
			errs = append(errs, p.edit(ctx, &nodes.Items[i], fixtures.NodeReady(true)))
		}
	}
	var pods corev1.PodList
	errs = append(errs, p.API.List(ctx, &pods, client.InNamespace(p.Namespace)))
	for i := range pods.Items {
		errs = append(errs, p.edit(ctx, &pods.Items[i], fixtures.AllowDisruption))
	}
	return errors.Join(errs...)
}
