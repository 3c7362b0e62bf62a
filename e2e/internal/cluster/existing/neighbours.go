package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

func (p *Plan) refuseOtherPools(pools []metav1.PartialObjectMetadata) error {
	if len(pools) == 0 || p.AllowOtherPools {
		return nil
	}
	var names []string
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	refusal := fmt.Sprintf("the cluster has other NodePools (%s), so it may be in use; to run beside them, confirm with --allow-other-nodepools",
		text.Line(strings.Join(names, ", "), listWidth))
	if slices.ContainsFunc(pools, func(pool metav1.PartialObjectMetadata) bool { return pool.Labels[RunLabel] != "" }) {
		refusal += "\nsome are from another plumbline run; if that was killed, `" + p.CleanUpCommand() + "` removes them"
	}
	return usererr.BadInput(errors.New(refusal))
}

// refuseTolerantPods looks for a waiting pod that no taint keeps off the specs' nodes, and that their removal would then evict.
func refuseTolerantPods(ctx context.Context, api client.Client) error {
	var waiting corev1.PodList
	if err := api.List(ctx, &waiting, client.MatchingFields{"spec.nodeName": "", "status.phase": string(corev1.PodPending)}); err != nil {
		return err
	}
	for _, pod := range waiting.Items {
		owner := metav1.GetControllerOf(&pod)
		if (owner == nil || owner.Kind != "DaemonSet") && slices.ContainsFunc(pod.Spec.Tolerations, toleratesAnyNode) {
			return usererr.BadInput(fmt.Errorf("the pod %s/%s is pending and tolerates every taint, so it could land on a spec's node and be evicted; run once it has a node",
				pod.Namespace, pod.Name))
		}
	}
	return nil
}

func toleratesAnyNode(toleration corev1.Toleration) bool {
	return toleration.Key == "" && (toleration.Effect == "" || toleration.Effect == corev1.TaintEffectNoSchedule)
}
