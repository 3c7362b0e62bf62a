package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// patchAllowance is what the edit of one claim may take on a busy machine.
const patchAllowance = 50 * time.Millisecond

// Drill is a disruption that is brought about on purpose.
type Drill string

// The drills.
const (
	Expire    Drill = "expire"
	Drift     Drill = "drift"
	ScaleDown Drill = "scale-down"
)

// Drills lists them all.
func Drills() []Drill { return []Drill{Expire, Drift, ScaleDown} }

// Doing says what the drill does.
func (d Drill) Doing() string {
	return map[Drill]string{Expire: "expiring every node", Drift: "drifting every node", ScaleDown: "halving every workload"}[d]
}

// drill only sets the cause. What follows is Karpenter's doing.
func (t *trial) drill(ctx context.Context) error {
	if err := t.resumeRepacking(ctx); err != nil {
		return err
	}
	switch t.Drill {
	case Expire:
		claims := t.state.Expirable()
		// The consolidation of a fleet that was launched in haste takes long, and the other drills show what consolidation does.
		t.over = func() bool { return t.state.Replaced(claims, t.goal) }
		return t.makeOverdue(ctx, claims)
	case Drift:
		var errs []error
		for _, pool := range t.Plan.Pools {
			errs = append(errs, patch(ctx, t.API, poolNamed(pool.Name), "drift", "spec", "template", "metadata", "annotations", "plumbline.test/drill"))
		}
		return errors.Join(errs...)
	case ScaleDown:
		return t.scaleDown(ctx)
	}
	return fmt.Errorf("there is no drill %q", t.Drill)
}

func (t *trial) scaleDown(ctx context.Context) error {
	t.goal.Repack, t.goal.Replicas = true, maps.Clone(t.goal.Replicas)
	for _, workload := range t.Plan.Workloads {
		name := workload.Object.Object
		if t.goal.Replicas[name] <= workload.ScaledDown {
			continue
		}
		t.goal.Replicas[name] = workload.ScaledDown
		manifest, err := sendable(workload.Object)
		if err == nil {
			err = patch(ctx, t.API, manifest, workload.ScaledDown, "spec", "replicas")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeOverdue shortens the claims' lives, as their creation cannot be backdated. All end at one moment, which leaves time to patch the last.
func (t *trial) makeOverdue(ctx context.Context, claims []string) error {
	if len(claims) == 0 {
		return nil
	}
	if err := t.letClaimsChange(ctx); err != nil {
		return fmt.Errorf("making the spec of a NodeClaim mutable: %w", err)
	}
	end := t.Clock.Now().Add(3*time.Second + time.Duration(len(claims))*patchAllowance).Truncate(time.Second)
	for _, name := range claims {
		// The server takes a moment to use a CRD's new rules.
		if err := kube.Poll(ctx, "NodeClaim "+name+" to take a new expireAfter", patience, func(ctx context.Context) error {
			claim := claimNamed(name)
			if err := t.API.Get(ctx, client.ObjectKeyFromObject(claim), claim); err != nil {
				return client.IgnoreNotFound(err)
			}
			return patch(ctx, t.API, claim, end.Sub(claim.CreationTimestamp.Time).String(), "spec", "expireAfter")
		}); err != nil {
			return err
		}
	}
	return t.await(ctx, func() bool { return t.Clock.Now().After(end) })
}

// letClaimsChange takes from the CRD the rule that a claim's spec is immutable.
func (t *trial) letClaimsChange(ctx context.Context) error {
	return retry.RetryOnConflict(kube.ConflictBackoff, func() error {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := t.API.Get(ctx, client.ObjectKey{Name: "nodeclaims.karpenter.sh"}, crd); err != nil {
			return err
		}
		for _, version := range crd.Spec.Versions {
			properties := version.Schema.OpenAPIV3Schema.Properties
			spec := properties["spec"]
			spec.XValidations = slices.DeleteFunc(spec.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return rule.Rule == "self == oldSelf" })
			properties["spec"] = spec
		}
		return t.API.Update(ctx, crd)
	})
}

// endGrace brings forward the deadline that Karpenter has noted on each claim.
func (t *trial) endGrace(ctx context.Context, claims []string) error {
	t.step("skipping to the end of the grace period")
	var errs []error
	for _, name := range claims {
		errs = append(errs, patch(ctx, t.API, claimNamed(name), t.Clock.Now().UTC().Format(time.RFC3339), "metadata", "annotations", karpv1.NodeClaimTerminationTimestampAnnotationKey))
	}
	return errors.Join(errs...)
}

func poolNamed(name string) *karpv1.NodePool {
	return &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func claimNamed(name string) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// patch sets one field, unless the object is not there.
func patch[T any](ctx context.Context, api client.Client, object client.Object, value T, path ...string) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	for _, key := range slices.Backward(path) {
		body = fmt.Appendf(nil, "{%q:%s}", key, body)
	}
	return client.IgnoreNotFound(api.Patch(ctx, object, client.RawPatch(types.MergePatchType, body)))
}
