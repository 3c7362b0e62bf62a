// Package plan turns a user's manifests into what a simulated cluster can run, and lists all that it changed or left out.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
	"github.com/plumbline/plumbline/kwok/aws"
)

// Namespace holds what plumbline adds to the cluster.
const Namespace = "plumbline-placeholder"

// The most that a rehearsal takes.
const (
	maxPods  = 20_000
	maxNodes = 2_000
)

// Plan is what every cluster of a rehearsal gets. It is only read once it is made.
type Plan struct {
	Provider provider.Provider
	// At is the moment whose budget windows and node ages are rehearsed.
	At time.Time
	// Foundations are what pods and pools rest on: namespaces first, then priority classes, limit ranges, PDBs and overlays.
	Foundations []Object
	Pools       []*Pool
	Workloads   []*Workload
	// Families are the instance families that the simulated AWS must offer besides its usual ones.
	Families []string

	Substitutions, LeftOut []Note

	classes []*class
	claims  []Claim
	account aws.Account
}

// Subject names an object of the input, or a placeholder for something that it lacks.
type Subject struct {
	manifest.Position
	// Object is like "NodePool web".
	Object string `json:"object,omitempty"`
}

// Note is something that was changed or left out.
type Note struct {
	Subject
	Text string `json:"text"`
}

// Object is a manifest to apply.
type Object struct {
	Subject
	JSON []byte
}

// maker holds what is needed only while a plan is made.
type maker struct {
	*Plan
	words *vocabulary
	// namespaces and priorities have each name that is used, and whether the input defines it.
	namespaces, priorities map[string]bool
	errs                   []error
}

// New plans the items that the first release of the rehearsal accepts.
func New(input manifest.Input, items []check.Item, p provider.Provider, at time.Time) (*Plan, error) {
	if targets[p] == nil {
		return nil, usererr.BadInput(fmt.Errorf("rehearse does not implement --provider %s", p.Name()))
	}
	m := &maker{Plan: &Plan{Provider: p, At: at}, namespaces: map[string]bool{}, priorities: map[string]bool{}}
	m.noteReading(input)
	items = slices.DeleteFunc(slices.Clone(items), m.passOver)
	m.words = newVocabulary(m.target(), items)
	byKind := map[schema.GroupKind][]check.Item{}
	for _, item := range items {
		byKind[item.Kind.GroupKind()] = append(byKind[item.Kind.GroupKind()], item)
	}
	take := func(kinds ...schema.GroupKind) (taken []check.Item) {
		for _, kind := range kinds {
			taken = append(taken, byKind[kind]...)
			delete(byKind, kind)
		}
		return taken
	}
	m.addPools(take(poolKind), take(ec2ClassKind, kwokClassKind))
	m.addClaims(take(claimKind))
	m.addWorkloads(take(workloadKinds...), take(autoscalerKind))
	m.addPlaceholderWorkloads()
	m.addFoundations(take(foundationKinds...))
	for _, item := range items {
		if byKind[item.Kind.GroupKind()] != nil {
			m.leaveOut(subjectOf(item), "its kind is not simulated")
		}
	}
	if err := cmp.Or(append(m.errs, m.checkSize())...); err != nil {
		return nil, err
	}
	m.Families = m.words.families()
	return m.Plan, nil
}

var (
	poolKind      = schema.GroupKind{Group: admission.CoreGroup, Kind: "NodePool"}
	claimKind     = schema.GroupKind{Group: admission.CoreGroup, Kind: "NodeClaim"}
	ec2ClassKind  = aws.NodeClassKind().GroupKind()
	kwokClassKind = schema.GroupKind{Group: "karpenter.kwok.sh", Kind: "KWOKNodeClass"}
)

// NeedsAWS reports whether some pool is for a real cloud, whose labels only the simulated AWS implements.
func NeedsAWS(input manifest.Input) bool {
	return slices.ContainsFunc(input.Objects, func(object manifest.Object) bool {
		return object.Kind.Group == admission.AWSGroup ||
			object.Kind.GroupKind() == poolKind && object.Field("spec.template.spec.nodeClassRef.group").Text != kwokClassKind.Group
	})
}

func (m *maker) noteReading(input manifest.Input) {
	for _, placeholder := range input.Placeholders {
		m.substitute(Subject{Position: placeholder.Position}, "%s is not set, so the placeholder value %q is used", placeholder.Name, placeholder.Value)
	}
	if slices.ContainsFunc(input.Objects, func(o manifest.Object) bool { return o.Field("status").Len > 0 || o.Field("metadata.uid").Given }) {
		m.substitute(Subject{}, "status, uids and the other fields that a server owns are dropped")
	}
	for _, omission := range input.LeftOut {
		if omission.Routine && omission.Object == "" {
			continue
		}
		reason := omission.Reason
		if reason == manifest.Unwanted {
			reason = "its kind is not simulated"
		}
		m.leaveOut(Subject{omission.Position, omission.Object}, reason)
	}
}

// passOver lists an item that is not to be run, unless it is refused, which is listed by itself.
func (m *maker) passOver(item check.Item) bool {
	_, isPool := item.Typed.(*karpv1.NodePool)
	switch {
	case len(item.Refusals) > 0:
	case item.Redefined:
		m.leaveOut(subjectOf(item), "a later manifest defines it again")
	case item.Owned:
		m.leaveOut(subjectOf(item), "its owner is in the input, and makes its own")
	case item.Kind.Version == "v1beta1" && slices.Contains([]schema.GroupKind{poolKind, claimKind, ec2ClassKind}, item.Kind.GroupKind()):
		m.leaveOut(subjectOf(item), "only v1 is run, as Karpenter's conversion webhook is off")
	case item.Kind.GroupKind() == poolKind && !isPool:
		m.leaveOut(subjectOf(item), "a placeholder value does not suit one of its fields; give the value with --set")
	default:
		return false
	}
	return true
}

func (m *maker) checkSize() error {
	pods, nodes := 0, len(m.claims)
	for _, workload := range m.Workloads {
		if pods += workload.Replicas; pods > maxPods {
			return usererr.BadInput(fmt.Errorf("%s: with %s the input has more than the limit of %d pods for a rehearsal", workload.Position, workload.Object.Object, maxPods))
		}
	}
	for _, pool := range m.Pools {
		if nodes += pool.replicas; nodes > maxNodes {
			return usererr.BadInput(fmt.Errorf("%s: the input's NodeClaims and static NodePools have more than the limit of %d nodes for a rehearsal", pool.Position, maxNodes))
		}
	}
	return nil
}

// Pods is how many the workloads ask for, daemons apart.
func (p *Plan) Pods() (pods int) {
	for _, workload := range p.Workloads {
		pods += workload.Replicas
	}
	return pods
}

func subjectOf(item check.Item) Subject { return Subject{item.Position, item.String()} }

// substitute says each thing once for an object. What concerns an object is noted while that is planned, so only the last notes are searched.
func (p *Plan) substitute(subject Subject, format string, args ...any) {
	note := Note{subject, fmt.Sprintf(format, args...)}
	for _, earlier := range slices.Backward(p.Substitutions) {
		if earlier == note {
			return
		}
		if earlier.Subject != subject {
			break
		}
	}
	p.Substitutions = append(p.Substitutions, note)
}

func (p *Plan) leaveOut(subject Subject, reason string) {
	p.LeftOut = append(p.LeftOut, Note{subject, reason})
}
