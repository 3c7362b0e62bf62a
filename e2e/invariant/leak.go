package invariant

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/apis"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const goneAfterTeardown = "to be gone once teardown had settled"

// teardown holds what is needed to tell, once it has settled, what was left behind.
type teardown struct {
	// settledAt is 0 if it never settled, or has been judged.
	settledAt      position
	settledVersion uint64
	// interruptions are the crashes and the faults that may have failed Karpenter's writes.
	interruptions []interruption
	terminating   map[types.UID]terminating
}

// interruption has no length if it is a crash.
type interruption struct {
	began position
	until time.Time
}

// wasInterrupted reports whether one began while a NodeClaim existed, or was under way when that was made.
func (r *run) wasInterrupted(m *machine) bool {
	return slices.ContainsFunc(r.interruptions, func(i interruption) bool {
		return i.began < m.ended && (i.began > m.created || r.record(m.created).Time.Before(i.until))
	})
}

// terminating is a deleted object that a finalizer of Karpenter's keeps.
type terminating struct {
	ref       history.Ref
	finalizer string
}

func newTeardown() teardown { return teardown{terminating: map[types.UID]terminating{}} }

func karpenterFinalizer(meta *metadata) string {
	if i := slices.IndexFunc(meta.Finalizers, func(name string) bool { return strings.HasPrefix(name, apis.Group+"/") }); i >= 0 {
		return meta.Finalizers[i]
	}
	return ""
}

func (r *run) noteFinalizers(change *history.Change, meta *metadata) {
	if finalizer := karpenterFinalizer(meta); finalizer != "" && meta.deleting() && !change.Gone() {
		r.terminating[change.Ref.UID] = terminating{change.Ref, finalizer}
	} else {
		delete(r.terminating, change.Ref.UID)
	}
}

func (r *run) noteEditor(request *history.Request) {
	edits := (request.Verb == "patch" || request.Verb == "update") && request.Subresource == "" && request.Version != 0
	if m := r.machines[request.Object.UID]; m != nil && edits {
		m.lastEditor = request.User
	}
}

// judgeLeaks judges the present state, which must be the one in which teardown settled.
func (r *run) judgeLeaks() {
	at := r.settledAt
	if at == 0 {
		return
	}
	r.settledAt = 0
	for _, h := range r.terminating {
		r.report(at, Leak, h.ref, goneAfterTeardown, "it was deleted and still held by the finalizer "+h.finalizer)
	}
	// If a crash or an outage keeps Karpenter from storing a provider ID, or a deletion outruns its finalizer,
	// or someone else removes that, only a provider's garbage collector could find the instance.
	lost := sets.New[string]()
	for claim, instance := range r.instances {
		switch m := cmp.Or(r.machines[claim], r.claimed[r.providerIDOf(instance)]); {
		case m == nil:
			r.report(at, Leak, instance.ref, goneAfterTeardown, "it was the ledger entry of a running instance that had no NodeClaim")
		case !m.gone:
		case m.claim.Status.ProviderID == "" && (r.wasInterrupted(m) || !m.claim.Metadata.deleting()), m.lastEditor != "" && m.lastEditor != history.KarpenterUser:
			lost.Insert(r.providerIDOf(instance))
		default:
			r.report(at, Leak, instance.ref, goneAfterTeardown, fmt.Sprintf("it was the ledger entry of a running instance, whose %s was gone", m.ref))
		}
	}
	for id, node := range r.nodes {
		m, labels := r.claimed[id], node.Metadata.Labels
		managed := m != nil || labels[karpv1.NodePoolLabelKey] != "" || labels[karpv1.NodeRegisteredLabelKey] != ""
		if _, reported := r.terminating[node.ref.UID]; managed && !reported && (m == nil || m.gone) && !lost.Has(id) {
			r.report(at, Leak, node.ref, goneAfterTeardown, "it was still there, and no NodeClaim had its provider ID "+id)
		}
	}
}

func (r *run) providerIDOf(i instance) string {
	stored, _ := cloud.InstanceIn(decode[corev1.ConfigMap](r.record(i.launched).Change)) // a damaged entry excuses no Node
	return stored.ProviderID
}
