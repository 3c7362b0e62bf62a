package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// provision makes a volume in the zone of the node that the scheduler has chosen.
func (a *agents) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim, gone bool) {
	if node := claim.Annotations[volume.AnnSelectedNode]; !gone && node != "" {
		a.once(ctx, "provisioning", claim, 0, func(ctx context.Context) error { return a.provisionOn(ctx, claim, node) })
	}
}

func volumeOf(claim *corev1.PersistentVolumeClaim) string {
	return cmp.Or(claim.Spec.VolumeName, "pvc-"+string(claim.UID))
}

func (a *agents) provisionOn(ctx context.Context, claim *corev1.PersistentVolumeClaim, nodeName string) error {
	if claim.Spec.VolumeName != "" {
		return nil
	}
	node := &corev1.Node{}
	if err := a.api.Get(ctx, client.ObjectKey{Name: nodeName}, node); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreAlreadyExists(a.api.Create(ctx, plan.VolumeFor(claim, volumeOf(claim), lo.Compact([]string{node.Labels[corev1.LabelTopologyZone]})...)))
}

// attach keeps a VolumeAttachment for each volume of a pod, until a while after the pod has gone. Karpenter waits for that before it ends the machine.
func (a *agents) attach(ctx context.Context, pod *corev1.Pod, gone bool) {
	if pod.Spec.NodeName == "" {
		return
	}
	for i, v := range pod.Spec.Volumes {
		attachment := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", pod.UID, i)}}
		if gone || pod.Status.Phase == corev1.PodSucceeded {
			a.once(ctx, "detaching "+v.Name+" of", pod, a.timing.Attach, func(ctx context.Context) error { return client.IgnoreNotFound(a.api.Delete(ctx, attachment)) })
			continue
		}
		name := cmp.Or(lo.FromPtr(v.PersistentVolumeClaim).ClaimName, ephemeral.VolumeClaimName(pod, &v))
		a.once(ctx, "attaching "+v.Name+" of", pod, 0, func(ctx context.Context) error {
			if err := a.api.Get(ctx, client.ObjectKeyFromObject(pod), &corev1.Pod{}); err != nil {
				return client.IgnoreNotFound(err)
			}
			claim := &corev1.PersistentVolumeClaim{}
			if err := a.api.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, claim); err != nil {
				return err
			}
			attachment.Spec = storagev1.VolumeAttachmentSpec{Attacher: cloud.CSIDriver, NodeName: pod.Spec.NodeName, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(volumeOf(claim))}}
			// No scheduler has chosen a node for the claim of a pod that was put back where it was exported.
			return errors.Join(a.provisionOn(ctx, claim, pod.Spec.NodeName), client.IgnoreAlreadyExists(a.api.Create(ctx, attachment.DeepCopy())))
		})
	}
}
