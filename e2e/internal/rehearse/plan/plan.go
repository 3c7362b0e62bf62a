// Package plan turns a user's manifests into what a simulated cluster can run, and lists all that it changed or left out.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/text"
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

// Options say how manifests are fitted to a simulated cluster.
type Options struct {
	Provider provider.Provider
	// At is the moment whose budget windows and node ages are rehearsed.
	At     time.Time
	Timing Timing
	// ShortCuts shortens the user's timers, which the real clock cannot wait out.
	ShortCuts bool
	// Snapshot says that the cluster is only to be looked at, so that no pod is added to it and none ends.
	Snapshot bool
	Region   Region
	Schedule []Step
}

// Timing is how long the simulated world takes over what no manifest says.
type Timing struct {
	// Boot is from a launch to a ready Node, and Taints from then until its startup taints lift.
	Boot, Taints time.Duration
	// Ready is from a pod's start until it is ready, and Job how long a CronJob's pod runs.
	Ready, Job time.Duration
	// Attach is what a volume takes to attach, and to detach.
	Attach time.Duration
}

// Plan is what a cluster of a rehearsal gets. It is only read once it is made, and so is any that follows it.
type Plan struct {
	Options
	// Foundations are what pods and pools rest on: namespaces first, then priority classes, limit ranges, PDBs, overlays and storage.
	Foundations []Object
	Pools       []*Pool
	Workloads   []*Workload
	// OtherNodes are those of an export that Karpenter does not manage.
	OtherNodes []*corev1.Node
	// Unlaunched are the exported NodeClaims that are left out.
	Unlaunched []Claim
	// Allowed is how many disruptions each exported PDB allowed.
	Allowed map[string]int32

	Substitutions, LeftOut []Note
	// NotRehearsed are those of LeftOut that have pods, or may have.
	NotRehearsed []Note
	// Changes says how its manifests differ from those of the plan that it follows.
	Changes []string

	*lineage
	items   []check.Item
	classes []*class
	claims  []Claim
	account aws.Account
}

// lineage is what a plan shares with the one that follows it, so that both mean the same cloud.
type lineage struct {
	words *vocabulary
	// revisions numbers the versions of what is dropped from objects. A change to it then still is one, and none of it is applied.
	revisions map[string]int
	allPools  []*Pool
	// firstTemplates has the template that each workload's exported pods were made from.
	firstTemplates map[string]*corev1.PodSpec
	// claimClasses has the StorageClass that each claim or template first got, which a new default class does not change.
	claimClasses map[string]string
}

func (l *lineage) revision(object, dropped string) string {
	key := object + "\n" + dropped
	if l.revisions[key] == 0 {
		l.revisions[object]++
		l.revisions[key] = l.revisions[object]
	}
	return strconv.Itoa(l.revisions[key])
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
	// before is the plan that this one follows, if any.
	before *Plan
	// namespaces and priorities have each name that is used, and whether the input defines it.
	namespaces, priorities map[string]bool
	storage                storage
	nodes                  map[string]check.Item
	pdbs                   []check.Item
	exportedPods           map[string][]*corev1.PodSpec
	errs                   []error
}

// New plans the items that the first release of the rehearsal accepts.
func New(input repository.Input, items []check.Item, options Options) (*Plan, error) {
	if targets[options.Provider] == nil {
		return nil, usererr.BadInput(fmt.Errorf("rehearse does not implement --provider %s", options.Provider.Name()))
	}
	if options.ShortCuts {
		options.Timing = Timing{}
	}
	m := &maker{Plan: &Plan{Options: options, account: aws.NewAccount()}}
	m.lineage = &lineage{revisions: map[string]int{}, firstTemplates: map[string]*corev1.PodSpec{}, claimClasses: map[string]string{}}
	m.words = newVocabulary(m.target(), len(options.Region.Described) > 0)
	m.account.Subnets, m.account.SecurityGroups, m.account.BootTime = nil, nil, options.Timing.Boot
	m.noteReading(input)
	return m.make(slices.DeleteFunc(slices.Clone(items), m.passOver))
}

func (m *maker) make(items []check.Item) (*Plan, error) {
	m.items, m.namespaces, m.priorities, m.Allowed = items, map[string]bool{}, map[string]bool{}, map[string]int32{}
	m.words.learn(items)
	byKind := lo.GroupBy(items, func(item check.Item) schema.GroupKind { return item.Kind.GroupKind() })
	take := func(kinds ...schema.GroupKind) (taken []check.Item) {
		for _, kind := range kinds {
			taken = append(taken, byKind[kind]...)
			delete(byKind, kind)
		}
		return taken
	}
	takeAll := func(wanted func(check.Item) bool) []check.Item {
		return take(lo.Uniq(lo.FilterMap(items, func(item check.Item, _ int) (schema.GroupKind, bool) { return item.Kind.GroupKind(), wanted(item) }))...)
	}
	m.pdbs = byKind[pdbKind]
	m.addPools(take(poolKind), takeAll(isClass))
	m.addFleet(take(claimKind), take(nodeKind))
	m.readStorage(take(storageKinds...))
	autoscalers := takeAll(func(item check.Item) bool { return item.Has(scaleTarget + ".name") })
	m.addWorkloads(append(take(workloadKinds...), takeAll(func(item check.Item) bool { return item.RunsPods })...), autoscalers)
	m.addPlaceholderWorkloads()
	m.addFoundations(take(foundationKinds...))
	for _, item := range items {
		if byKind[item.Kind.GroupKind()] != nil {
			m.leaveOut(subjectOf(item), notSimulated)
		}
	}
	m.noteTiming()
	if err := cmp.Or(append(m.errs, m.checkSize())...); err != nil {
		return nil, err
	}
	return m.Plan, nil
}

const notSimulated = "its kind is not simulated"

func (m *maker) noteTiming() {
	switch t := m.Timing; {
	case len(m.Pools) == 0:
	case m.ShortCuts:
		m.substitute(Subject{}, "no container runs, and on the real clock nodes and pods are ready at once, startup taints lift at once, and a pod takes at most %ds to end", shortGraceSeconds)
	default:
		m.substitute(Subject{}, "no container runs: a node takes %s to boot, its startup taints lift %s later, and a pod takes %s to turn ready and all of its grace period to end",
			text.Duration(t.Boot), text.Duration(t.Taints), text.Duration(t.Ready))
	}
}

var (
	poolKind      = schema.GroupKind{Group: admission.CoreGroup, Kind: "NodePool"}
	claimKind     = schema.GroupKind{Group: admission.CoreGroup, Kind: "NodeClaim"}
	nodeKind      = schema.GroupKind{Kind: "Node"}
	pdbKind       = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}
	ec2ClassKind  = aws.NodeClassKind().GroupKind()
	kwokClassKind = schema.GroupKind{Group: "karpenter.kwok.sh", Kind: "KWOKNodeClass"}
)

// isClass is true of any provider's.
func isClass(item check.Item) bool { return strings.HasSuffix(item.Kind.Kind, "NodeClass") }

// NeedsAWS reports whether some pool is for a real cloud, whose labels only the simulated AWS implements.
func NeedsAWS(input manifest.Input) bool {
	return slices.ContainsFunc(input.Objects, func(object manifest.Object) bool {
		return object.Kind.Group == admission.AWSGroup ||
			object.Kind.GroupKind() == poolKind && object.Field("spec.template.spec.nodeClassRef.group").Text != kwokClassKind.Group
	})
}

func (m *maker) noteReading(input repository.Input) {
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
		subject := Subject{omission.Position, omission.Object}
		switch kind, _, _ := strings.Cut(omission.Object, " "); {
		case slices.Contains(input.NotChecked, omission):
			m.doNotRehearse(subject, omission.Reason)
		case omission.Reason != manifest.Unwanted:
			m.leaveOut(subject, omission.Reason)
		case slices.Contains([]string{"HelmRelease", "Application", "ApplicationSet"}, kind):
			m.doNotRehearse(subject, "what it installs is not in the input")
		default:
			m.leaveOut(subject, notSimulated)
		}
	}
}

// passOver lists an item that is not to be run, unless it is refused, which is listed by itself.
func (m *maker) passOver(item check.Item) bool {
	_, isPool := item.Typed.(*karpv1.NodePool)
	switch {
	case len(item.Refusals) > 0:
		if slices.Contains(workloadKinds, item.Kind.GroupKind()) {
			m.NotRehearsed = append(m.NotRehearsed, Note{subjectOf(item), "it is refused"})
		}
	case item.Redefined:
		m.leaveOut(subjectOf(item), "a later manifest defines it again")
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
		if pods += workload.most(); pods > maxPods {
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

// Pods is how many the workloads ask for at first, daemons apart.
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

func (p *Plan) noter(subject Subject) noter {
	return func(format string, args ...any) { p.substitute(subject, format, args...) }
}

func (p *Plan) leaveOut(subject Subject, reason string) {
	p.LeftOut = append(p.LeftOut, Note{subject, reason})
}

func (p *Plan) doNotRehearse(subject Subject, reason string) {
	p.leaveOut(subject, reason)
	p.NotRehearsed = append(p.NotRehearsed, Note{subject, reason})
}
