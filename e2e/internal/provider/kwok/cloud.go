package kwok

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// ledger is a cloud that lives in Karpenter's process. It keeps its instances in ConfigMaps, and reads its config from the NodeClass.
type ledger struct{}

func (ledger) Ping(context.Context) error                                  { return nil }
func (ledger) Record(*history.Options)                                     {}
func (ledger) UnimplementedCall(context.Context) error                     { return nil }
func (ledger) NodeClassReady(context.Context, client.Client, string) error { return nil }
func (ledger) Reset(context.Context) error                                 { return nil }

func (ledger) Steer(changes []cloud.Change) (provider.Steering, error) {
	return provider.Steering{Class: &v1alpha1.KWOKNodeClass{}, Edit: func(class client.Object) error {
		config, err := cloud.ConfigOf(class)
		if err != nil {
			return err
		}
		for _, change := range changes {
			change(&config)
		}
		if err := config.Annotate(class); err != nil {
			return fmt.Errorf("%w: %w", provider.ErrRefused, err)
		}
		return nil
	}}, nil
}

func (ledger) Terminate(ctx context.Context, api client.Client, claim *karpv1.NodeClaim) error {
	err := api.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: cloud.LedgerNamespace, Name: string(claim.UID)}})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: NodeClaim %s has no instance", provider.ErrRefused, claim.Name)
	}
	return err
}
