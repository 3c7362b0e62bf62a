package trial

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func poolNamed(name string) *karpv1.NodePool {
	return &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func claimNamed(name string) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// patch sets one field, unless the object is not there.
func patch[T any](ctx context.Context, api client.Client, object client.Object, value T, path ...string) error {
	return client.IgnoreNotFound(api.Patch(ctx, object, mergePatch(value, path...)))
}

func mergePatch[T any](value T, path ...string) client.Patch {
	body := lo.Must(json.Marshal(value))
	for _, key := range slices.Backward(path) {
		body = fmt.Appendf(nil, "{%q:%s}", key, body)
	}
	return client.RawPatch(types.MergePatchType, body)
}
