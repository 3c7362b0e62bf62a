package explore

import (
	"cmp"
	"context"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// An action whose object has gone, or never came, does nothing.

func (p *executor) scale(ctx context.Context, a Action) error {
	p.replicas[a.Target] = a.Number
	return p.edit(ctx, p.named(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: a.Target}}), fixtures.Replicas(int32(a.Number)))
}

func (p *executor) protect(ctx context.Context, a Action) error {
	return p.onOne(ctx, "Pod", fixtures.AppLabel, a, func(object metav1.ObjectMeta) error {
		return p.edit(ctx, &corev1.Pod{ObjectMeta: object}, fixtures.ForbidDisruption)
	})
}

func (p *executor) deletePod(ctx context.Context, a Action) error {
	return p.onOne(ctx, "Pod", fixtures.AppLabel, a, func(object metav1.ObjectMeta) error { return p.API.Delete(ctx, &corev1.Pod{ObjectMeta: object}) })
}

func (p *executor) deleteClaim(ctx context.Context, a Action) error {
	return p.onOne(ctx, "NodeClaim", karpv1.NodePoolLabelKey, a, func(object metav1.ObjectMeta) error {
		return p.API.Delete(ctx, &karpv1.NodeClaim{ObjectMeta: object})
	})
}

func (p *executor) deleteNode(ctx context.Context, a Action) error {
	return p.onOne(ctx, "Node", karpv1.NodePoolLabelKey, a, func(object metav1.ObjectMeta) error { return p.API.Delete(ctx, &corev1.Node{ObjectMeta: object}) })
}

func (p *executor) drift(ctx context.Context, a Action) error {
	return p.editPool(ctx, a.Target, fixtures.Drift())
}

func (p *executor) expire(ctx context.Context, a Action) error {
	return p.editPool(ctx, a.Target, fixtures.ExpireAfter(seconds(a.Number)))
}

func (p *executor) setBudget(ctx context.Context, a Action) error {
	return p.editPool(ctx, a.Target, fixtures.Budget(strconv.Itoa(a.Number)))
}

func (p *executor) releaseImage(ctx context.Context, _ Action) error {
	return p.steer(ctx, func(config *cloud.Config) { config.Image = cmp.Or(config.Image, "image") + "i" })
}

func (p *executor) runOut(ctx context.Context, a Action) error {
	return p.steer(ctx, cloud.RunOutOf(cloud.Shortage{CapacityType: a.Target}))
}

func (p *executor) restock(ctx context.Context, _ Action) error { return p.steer(ctx, cloud.Restock()) }

func (p *executor) breakNode(ctx context.Context, a Action) error {
	return p.onOne(ctx, "Node", karpv1.NodePoolLabelKey, a, func(object metav1.ObjectMeta) error {
		return p.edit(ctx, &corev1.Node{ObjectMeta: object}, fixtures.NodeReady(false))
	})
}

func (p *executor) scalePool(ctx context.Context, a Action) error {
	return p.editPool(ctx, a.Target, func(pool *karpv1.NodePool) {
		if pool.Spec.Replicas != nil {
			fixtures.Static(int64(a.Number))(pool)
		}
	})
}

// deletePool keeps the NodePool until its NodeClaims have gone, which gives Karpenter the chance to launch for it.
func (p *executor) deletePool(ctx context.Context, a Action) error {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: a.Target}}
	return client.IgnoreNotFound(p.API.Delete(ctx, pool, client.PropagationPolicy(metav1.DeletePropagationForeground)))
}

// onOne acts on the object with the action's index, among those that have its target as a label.
func (p *executor) onOne(ctx context.Context, kind, label string, a Action, act func(metav1.ObjectMeta) error) error {
	var candidates []history.Ref
	err := p.look(ctx, func(h *history.History) {
		for _, object := range existing(h, kind) {
			if common := object.Common(); common.Labels[label] == a.Target && common.DeletionTimestamp == nil {
				candidates = append(candidates, object.Ref)
			}
		}
	})
	if err != nil || len(candidates) == 0 {
		return err
	}
	chosen := candidates[a.Number%len(candidates)]
	return client.IgnoreNotFound(act(metav1.ObjectMeta{Namespace: chosen.Namespace, Name: chosen.Name}))
}

func (p *executor) steer(ctx context.Context, changes ...cloud.Change) error {
	steering, err := p.Cluster.Cloud().Steer(changes)
	if err == nil && steering.Call != nil {
		err = steering.Call(ctx)
	}
	if err != nil || steering.Class == nil {
		return err
	}
	var refusal error
	steering.Class.SetName(p.NodeClass.GetName())
	err = p.edit(ctx, steering.Class, func(class client.Object) { refusal = steering.Edit(class) })
	return cmp.Or(err, refusal)
}

func (p *executor) editPool(ctx context.Context, name string, edit fixtures.PoolOption) error {
	return p.edit(ctx, &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}, edit)
}

func (p *executor) named[T client.Object](object T) T {
	object.SetNamespace(p.Namespace)
	return object
}

// edit needs no lock, as nobody else writes the fields that a case does.
func (p *executor) edit[T client.Object](ctx context.Context, object T, edit func(T)) error {
	if err := p.API.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return client.IgnoreNotFound(err)
	}
	stored, _ := object.DeepCopyObject().(T)
	edit(object)
	return client.IgnoreNotFound(p.API.Patch(ctx, object, client.MergeFrom(stored)))
}
