package provider

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// ledger keeps instances in the cluster, so that they outlive Karpenter's process.
// An entry is named after its claim's UID, which makes launches idempotent.
type ledger struct{ api client.Client }

func (l ledger) add(ctx context.Context, claim types.UID, instance cloud.Instance) error {
	entry, err := newEntry(claim, instance)
	if err != nil {
		return err
	}
	return l.api.Create(ctx, entry)
}

func (l ledger) update(ctx context.Context, claim types.UID, instance cloud.Instance) error {
	entry, err := newEntry(claim, instance)
	if err != nil {
		return err
	}
	return l.api.Update(ctx, entry)
}

func (l ledger) remove(ctx context.Context, claim types.UID) error {
	return client.IgnoreNotFound(l.api.Delete(ctx, emptyEntry(claim)))
}

func (l ledger) ofClaim(ctx context.Context, claim types.UID) (cloud.Instance, bool, error) {
	entry := emptyEntry(claim)
	if err := l.api.Get(ctx, client.ObjectKeyFromObject(entry), entry); err != nil {
		return cloud.Instance{}, false, client.IgnoreNotFound(err)
	}
	instance, err := cloud.InstanceIn(entry)
	return instance, err == nil, err
}

func (l ledger) withProviderID(ctx context.Context, providerID string) (cloud.Instance, bool, error) {
	instances, err := l.selected(ctx, client.MatchingLabels{cloud.InstanceLabel: digest(providerID)})
	for _, instance := range instances {
		return instance, true, nil
	}
	return cloud.Instance{}, false, err
}

func (l ledger) list(ctx context.Context) (map[types.UID]cloud.Instance, error) {
	return l.selected(ctx, client.HasLabels{cloud.InstanceLabel})
}

func (l ledger) countByReservation(ctx context.Context) (map[string]int, error) {
	instances, err := l.selected(ctx, client.HasLabels{cloud.ReservationLabel})
	taken := map[string]int{}
	for _, instance := range instances {
		taken[instance.Labels[cloud.ReservationLabel]]++
	}
	return taken, err
}

func (l ledger) selected(ctx context.Context, selector client.ListOption) (map[types.UID]cloud.Instance, error) {
	var entries corev1.ConfigMapList
	if err := l.api.List(ctx, &entries, client.InNamespace(cloud.LedgerNamespace), selector); err != nil {
		return nil, fmt.Errorf("reading the instance ledger: %w", err)
	}
	instances := make(map[types.UID]cloud.Instance, len(entries.Items))
	for i := range entries.Items {
		instance, err := cloud.InstanceIn(&entries.Items[i])
		if err != nil {
			return nil, err
		}
		instances[types.UID(entries.Items[i].Name)] = instance
	}
	return instances, nil
}

func emptyEntry(claim types.UID) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: cloud.LedgerNamespace, Name: string(claim)}}
}

func newEntry(claim types.UID, instance cloud.Instance) (*corev1.ConfigMap, error) {
	entry := emptyEntry(claim)
	entry.Labels = map[string]string{cloud.InstanceLabel: digest(instance.ProviderID)}
	if id, reserved := instance.Labels[cloud.ReservationLabel]; reserved {
		entry.Labels[cloud.ReservationLabel] = id
	}
	return entry, instance.StoreIn(entry)
}

func digest(text string) string {
	return fmt.Sprintf("%x", sha256.Sum224([]byte(text)))
}
