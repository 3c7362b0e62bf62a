// Package provider says what plumbline needs of one of Karpenter's cloud providers, to build it and run it on a simulated cloud.
// Each provider is a package below this one, and package providers lists them.
package provider

import (
	"cmp"
	"embed"
	"io/fs"
	"net/http"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Provider is a cloud provider. Its values are comparable.
type Provider interface {
	// Name is the value of --provider.
	Name() string
	// Product has the releases that --karpenter takes.
	Product() release.Product
	Source() Source
	// Capability is what only this provider offers, with the reason that a run of any other gives for skipping a spec.
	Capability() (only capability.Capability, elsewhere string)

	NodeClassKind() schema.GroupVersionKind
	// NodeClass returns the one for the NodePools of a spec with these needs.
	NodeClass(name string, needs []capability.Capability) client.Object
	// Roles says what plays them with that NodeClass.
	Roles(needs []capability.Capability) role.Cloud

	// Config points the controller at its cluster and its cloud.
	Config(apiServerURL, simulatorURL string) Config
	// Reserves reports whether a setting would undo [Provider.Config], so that no spec may change it.
	Reserves(setting string) bool
	// Cloud returns a cluster's simulated cloud. The arguments reach its [Simulator], if it has one.
	Cloud(httpClient *http.Client, simulatorURL string) Cloud
}

// Source says how a controller is built. Its paths are those in the product's module.
type Source struct {
	// Main is the folder of the controller's main package, and Chart that of its Helm chart.
	Main, Chart string
	CRDs        []string
	// ColdMinutes is roughly how long the build takes on 2 cores with an empty Go cache.
	ColdMinutes int
	// Either may be nil.
	Decorator *Decorator
	Simulator *Simulator
	Addition  Addition
}

// Addition is a Go file that some releases need in their main package to reach the [Simulator].
type Addition struct {
	Releases release.Set
	Source   string
}

// For returns the file, or "" if a version does not need it.
func (a Addition) For(version string) string {
	if version == "" || !a.Releases.Has(version) {
		return ""
	}
	return a.Source
}

// Decorator is a package of ours that is compiled into the controller, around the stock provider.
type Decorator struct {
	// StockImport is the line of main.go that is to import Package instead.
	StockImport, Package string
	// Sources are those of Package and its imports, from below kwok/.
	Sources fs.FS
	// Tags adapt it to older releases.
	Tags []Tag
}

// Tag is a build tag that is set if a folder of the release lacks some text.
// Going by the source rather than by the version makes a checkout of any age build.
type Tag struct{ Name, Dir, Lacks string }

// Simulator is a program of ours that serves the cloud's API. It takes --listen, and --kubeconfig outside a pod.
type Simulator struct {
	// Title is for a reader, and Program names its file, its pod and its log.
	Title, Program string
	Package        string
	// Sources are those of Package and its imports, from below kwok/.
	Sources     embed.FS
	ColdMinutes int
}

// Config is what a controller is started with.
type Config struct {
	// Env is always set, and Settings only where there is no chart to set them.
	Env, Settings map[string]string
	// ChartValues is a values file, which adds to those that every provider's chart gets.
	ChartValues []byte
}

// Controller is the Karpenter under test: a provider's release, or a local checkout.
type Controller struct {
	Provider Provider
	Version  string
	// Checkout is an absolute path, and empty for a release.
	Checkout string
}

// ControllerOf is the inverse of [Controller.String].
func ControllerOf(p Provider, versionOrPath string) Controller {
	if filepath.IsAbs(versionOrPath) {
		return Controller{Provider: p, Checkout: versionOrPath}
	}
	return Controller{Provider: p, Version: versionOrPath}
}

// String returns the value of --karpenter that selects it.
func (c Controller) String() string { return cmp.Or(c.Checkout, c.Version) }
