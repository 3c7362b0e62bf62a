// Package existing runs specs in a cluster that the user brings. It touches only what it has created and labelled.
package existing

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

// RunLabel is on every object that a run creates, and on their NodeClaims and Nodes. It is also the key of those Nodes' taint.
const RunLabel = "plumbline.test/run"

// Options are the user's flags.
type Options struct {
	Kubeconfig, Context         string
	NodeClassFile, NodePoolFile string
	CloudFile                   string
	// Deployment is NAMESPACE/NAME, or empty if Karpenter may not be restarted.
	Deployment           string
	AuditLog, MetricsURL string
	Declared             []string
	AllowOtherPools      bool
	PodImage             string
	MaxNodes             int
	// WaitLimit bounds each wait of a spec, and each removal of its objects.
	WaitLimit time.Duration
}

// Plan is all that a worker needs to use the cluster. It holds the files' contents, as a pipe can be read only once.
type Plan struct {
	Options
	// Run is the value of [RunLabel].
	Run        string
	Access     Access
	NodeClass  *unstructured.Unstructured
	Template   karpv1.NodePoolSpec
	Described  Description
	Controller Controller
	// ClassDocument and PoolDocument are as they were written, without the rest of their files.
	ClassDocument, PoolDocument []byte `json:"-"`

	// Probe fills in the rest.
	Karpenter, Kubernetes, Provider string
	Lacks                           capability.Lacks
	EventsApart                     bool
}

// Declarable lists the capabilities that the user can vouch for.
func Declarable() []capability.Capability {
	return []capability.Capability{capability.QuickNodes, capability.SimulatedWorld}
}

// Read checks the options and reads their files, without calling the cluster. It reports every fault.
func (o Options) Read() (*Plan, error) {
	access, accessErr := ReadAccess(o.Kubeconfig, o.Context)
	p, err := o.ReadWithoutAccess()
	p.Access = access
	return p, errors.Join(accessErr, err)
}

// ReadWithoutAccess is [Options.Read] for a run that will take place inside its cluster.
func (o Options) ReadWithoutAccess() (*Plan, error) {
	p := &Plan{Options: o}
	var classErr, poolErr, auditErr error
	if o.NodeClassFile != "" {
		p.NodeClass, classErr = p.readNodeClass()
	}
	if o.NodePoolFile != "" {
		p.Template, poolErr = p.readTemplate()
	}
	if o.AuditLog != "" {
		p.AuditLog, auditErr = checkAuditLog(o.AuditLog)
	}
	errs := []error{about("--node-class "+o.NodeClassFile, classErr), about("--node-pool "+o.NodePoolFile, poolErr), about("--audit-log", auditErr)}
	var err error
	if o.CloudFile != "" {
		p.Described, err = readDescription(o.CloudFile)
		errs = append(errs, about("--cloud", err))
	}
	if o.Deployment != "" {
		p.Controller, err = parseDeployment(o.Deployment)
		errs = append(errs, err)
	}
	for _, declared := range o.Declared {
		if !slices.Contains(Declarable(), capability.Capability(declared)) {
			errs = append(errs, fmt.Errorf("--capability %q cannot be declared; valid choices: %s, %s", declared, Declarable()[0], Declarable()[1]))
		}
	}
	if address, err := url.Parse(o.MetricsURL); o.MetricsURL != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" || checkURL("", o.MetricsURL) != nil) {
		errs = append(errs, errors.New("--metrics-url is not an http or https URL"))
	}
	if _, err := name.ParseReference(o.PodImage); err != nil {
		errs = append(errs, fmt.Errorf("--pod-image %q is not the name of an image", o.PodImage))
	}
	if o.MaxNodes < 1 {
		errs = append(errs, fmt.Errorf("--max-nodes %d is out of range; valid choices: 1 or more", o.MaxNodes))
	}
	if o.WaitLimit < minWaitLimit || o.WaitLimit > maxWaitLimit {
		errs = append(errs, fmt.Errorf("--wait-limit %s is out of range; valid choices: %s to %s", o.WaitLimit, minWaitLimit, maxWaitLimit))
	}
	return p, errors.Join(errs...)
}

// Less than the first would fail a correct Karpenter. The second leaves a spec room for a few waits within its own limit.
const (
	minWaitLimit = 2 * time.Minute
	maxWaitLimit = 15 * time.Minute
)

func checkAuditLog(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	return filepath.Abs(path)
}

func about(subject string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", subject, err)
}
