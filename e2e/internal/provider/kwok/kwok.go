// Package kwok is the provider in Karpenter's own module, inside a decorator that makes it a cloud which specs can steer.
package kwok

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/internal/release"
	world "github.com/plumbline/plumbline/kwok"
)

// Provider is the value of --provider kwok.
var Provider provider.Provider = kwokProvider{}

type kwokProvider struct{}

func (kwokProvider) Name() string             { return "kwok" }
func (kwokProvider) Product() release.Product { return release.Core() }

func (kwokProvider) Source() provider.Source {
	return provider.Source{
		Main: "kwok", Chart: "kwok/charts", CRDs: []string{"pkg/apis/crds", "kwok/apis/crds"}, ColdMinutes: 3,
		Decorator: &provider.Decorator{
			StockImport: `kwok "` + release.KarpenterModule + `/kwok/cloudprovider"`, Package: "kwok/provider", Sources: world.Sources,
			Tags: []provider.Tag{
				{Name: "fixed_catalogue", Dir: "kwok/cloudprovider", Lacks: "func ConstructInstanceTypes(ctx"},
				{Name: "no_class_spec", Dir: "kwok/apis/v1alpha1", Lacks: "NodeRegistrationDelay"},
				{Name: "no_dra", Dir: "pkg/cloudprovider", Lacks: "ConsumesCounters"},
				{Name: "no_repair", Dir: "pkg/cloudprovider", Lacks: "type RepairPolicy "},
				{Name: "no_reservations", Dir: "pkg/cloudprovider", Lacks: "ReservationIDLabel"},
				{Name: "no_reserved_labels", Dir: "pkg/cloudprovider", Lacks: "ReservedCapacityLabels"},
				{Name: "offering_values", Dir: "pkg/cloudprovider", Lacks: "type Offerings []*Offering"},
			},
		},
	}
}

func (kwokProvider) Capability() (capability.Capability, string) {
	return capability.KWOKProvider, "the spec rests on its NodeClass, labels, prices or policies, which no other provider has"
}

func (kwokProvider) NodeClassKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "karpenter.kwok.sh", Version: "v1alpha1", Kind: "KWOKNodeClass"}
}

func (kwokProvider) NodeClass(name string, _ []capability.Capability) client.Object {
	return &v1alpha1.KWOKNodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (kwokProvider) Roles([]capability.Capability) role.Cloud { return role.World() }

// Config turns off 1.0's webhook, which converts v1beta1. The CRDs that are installed name none.
func (kwokProvider) Config(_, _ string) provider.Config {
	return provider.Config{ChartValues: []byte("webhook: {enabled: false}\n")}
}

func (kwokProvider) Reserves(string) bool                      { return false }
func (kwokProvider) Cloud(*http.Client, string) provider.Cloud { return ledger{} }
