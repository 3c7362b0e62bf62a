package existing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const (
	// unknown stands for a version that the cluster does not tell.
	unknown = "unknown"

	answerTimeout = 30 * time.Second
	listWidth     = 200
)

var (
	kwokNodeClass = providers.Default().NodeClassKind()
	nodePoolKind  = schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"}
	nodeClaimKind = schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim"}
)

// Probe completes the plan from what the cluster says. It changes nothing there: its only writes are dry runs.
func (p *Plan) Probe(ctx context.Context) error {
	p.Run, p.Karpenter, p.Kubernetes, p.Provider = rand.String(8), unknown, unknown, unknown
	c, err := p.connect()
	if err != nil {
		return err
	}
	if p.Kubernetes, err = serverVersion(ctx, c.config); err != nil {
		return err
	}
	pools, err := kube.ListMetadata(ctx, c.api, nodePoolKind)
	if meta.IsNoMatchError(err) {
		return usererr.BadInput(fmt.Errorf("the cluster at %s has no Karpenter: it serves no NodePool of karpenter.sh/v1", c.config.Host))
	} else if err != nil {
		return fmt.Errorf("listing NodePools: %w", err)
	}
	if err := cmp.Or(refuseVirtualClock(ctx, c.api), p.refuseOtherPools(pools), refuseTolerantPods(ctx, c.api)); err != nil {
		return err
	}
	if err := c.tryObjects(ctx); err != nil {
		return err
	}
	if p.EventsApart, err = eventsApart(ctx, c.api); err != nil {
		return err
	}
	return c.findCapabilities(ctx, len(pools))
}

func serverVersion(ctx context.Context, config *rest.Config) (string, error) {
	config = rest.CopyConfig(config)
	config.Timeout = answerTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return unknown, err
	}
	body, err := server.RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	var version struct{ GitVersion string }
	if err == nil {
		err = json.Unmarshal(body, &version)
	}
	if err != nil {
		return unknown, fmt.Errorf("the cluster at %s does not answer: %w", config.Host, err)
	}
	return text.Line(version.GitVersion, listWidth), nil
}

// tryObjects has the API server judge the user's class and template, so that a fault in them is not later taken for Karpenter's.
func (c *Cluster) tryObjects(ctx context.Context) error {
	p := c.plan
	if p.NodeClass == nil {
		if _, err := c.api.RESTMapper().RESTMapping(kwokNodeClass.GroupKind(), kwokNodeClass.Version); err != nil {
			return usererr.BadInput(errors.New("the cluster's provider is not kwok, so --node-class FILE must give one of its NodeClasses"))
		}
		p.NodeClass = &unstructured.Unstructured{}
		p.NodeClass.SetGroupVersionKind(kwokNodeClass)
	}
	kind := p.NodeClass.GroupVersionKind()
	p.Provider = kind.Group
	if kind == kwokNodeClass {
		p.Provider = providers.Default().Name()
	}
	s := c.newShared()
	try := func(flag string, object client.Object) error {
		err := s.Confine(object)
		if err == nil {
			err = kube.CreateStrictly(ctx, c.api, object, client.DryRunAll)
		}
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || meta.IsNoMatchError(err) {
			return usererr.BadInput(fmt.Errorf("%s: the cluster refuses it: %w", flag, err))
		}
		return about("trying "+flag, err)
	}
	if err := errors.Join(try("--node-class "+p.NodeClassFile, s.NodeClass()), try("--node-pool "+p.NodePoolFile, p.emptyPool())); err != nil {
		return err
	}
	tryPatch := func(field string, patch json.RawMessage) error {
		if len(patch) == 0 {
			return nil
		}
		class, err := patched(s.NodeClass(), patch)
		if field = "--cloud " + p.CloudFile + ": " + field; err != nil {
			return usererr.BadInput(about(field, err))
		}
		return try(field, class)
	}
	return errors.Join(tryPatch("drift", p.Described.Roles.Drift), tryPatch("reservation.select", p.Described.Roles.Reservation.Select))
}

func patched(class client.Object, patch json.RawMessage) (*unstructured.Unstructured, error) {
	before, err := json.Marshal(class)
	if err != nil {
		return nil, err
	}
	after, err := jsonpatch.MergePatch(before, patch)
	if err != nil {
		return nil, err
	}
	if jsonpatch.Equal(before, after) {
		return nil, errors.New("it changes nothing in --node-class")
	}
	edited := &unstructured.Unstructured{}
	return edited, edited.UnmarshalJSON(after)
}

// emptyPool is the least that a spec's pool has before it is confined.
func (p *Plan) emptyPool() *karpv1.NodePool {
	kind, pool := p.NodeClass.GroupVersionKind(), &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "trial"}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: kind.Group, Kind: kind.Kind, Name: cluster.NodeClassName}
	pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{}
	return pool
}

// eventsApart reports whether Events have their own etcd. With one etcd, three lists in a row have versions that never fall.
func eventsApart(ctx context.Context, api client.Client) (bool, error) {
	var versions []uint64
	for _, objects := range []client.ObjectList{&corev1.NamespaceList{}, &corev1.EventList{}, &corev1.NamespaceList{}} {
		if err := api.List(ctx, objects, client.Limit(1)); err != nil {
			return false, err
		}
		version, err := strconv.ParseUint(objects.GetResourceVersion(), 10, 64)
		if err != nil {
			return false, fmt.Errorf("the cluster's resourceVersions are not numbers, so its changes cannot be ordered: %w", err)
		}
		versions = append(versions, version)
	}
	return !slices.IsSorted(versions), nil
}

// refuseVirtualClock keeps specs, which go by the machine's time, off a cluster whose time may skip.
func refuseVirtualClock(ctx context.Context, api client.Client) error {
	var ledger corev1.Namespace
	if api.Get(ctx, client.ObjectKey{Name: cloud.LedgerNamespace}, &ledger) == nil && metav1.HasAnnotation(ledger.ObjectMeta, cluster.VirtualClockAnnotation) {
		return usererr.BadInput(errors.New("the cluster has a virtual clock, and specs go by the real one; start another without --clock virtual"))
	}
	return nil
}
