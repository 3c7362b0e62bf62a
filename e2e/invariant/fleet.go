package invariant

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

// fleet joins each NodeClaim with its Node, its instance and its NodePool.
type fleet struct {
	pools map[string]*pool
	// machines has every NodeClaim that was ever seen, and so has claimed once the NodeClaim is launched.
	machines map[types.UID]*machine
	claimed  map[string]*machine
	// live has those that exist, by name.
	live map[string]*machine
	// nodes has those that exist, by provider ID.
	nodes       map[string]*nodeObject
	providerIDs map[string]string
	recounts    []recount
}

type pool struct {
	name       string
	generation int64
	budgets    timeline[[]karpv1.Budget]
	// replicas is nil unless the NodePool is static.
	replicas   *int64
	scaledDown time.Time
	counts     nodeCounts
	// started counts the NodePool's disruptions.
	started int
	// spares are the creations, in order, of a static NodePool's initialized NodeClaims that have not yet replaced another.
	spares []position
	// change is the latest version, and nil unless the NodePool exists. deletedAt is when its deletion began.
	change    *history.Change
	ready     bool
	deletedAt time.Time
	// changedAt is when it or one of its machines last changed in a way that scheduling or the gauges see.
	changedAt time.Time
}

type machine struct {
	ref  history.Ref
	pool *pool
	// claim is the last version, even once it is gone. node is nil unless it exists.
	claim                       *claimObject
	change                      *history.Change
	node                        *nodeObject
	gone                        bool
	created, initialized, ended position
	// deadline is when the drain must end, if repair or a user has set that.
	deadline time.Time
	// ownDeadline is one that Karpenter has set otherwise. It counts if the AWS provider has found the instance impaired.
	ownDeadline time.Time
	impaired    bool

	budgetState
	landing
	drain
	// disruption is the one under way, and lastDisruption the latest.
	disruption, lastDisruption *disruption
	// isReplacement says that Karpenter's events call it one.
	isReplacement bool
	// lastEditor is who last wrote the NodeClaim's metadata. Once it is gone, that is who removed its finalizer.
	lastEditor string
}

func newFleet() fleet {
	return fleet{
		pools: map[string]*pool{}, machines: map[types.UID]*machine{}, claimed: map[string]*machine{}, live: map[string]*machine{},
		nodes: map[string]*nodeObject{}, providerIDs: map[string]string{},
	}
}

func (f *fleet) pool(name string) *pool {
	if f.pools[name] == nil {
		f.pools[name] = &pool{name: name}
	}
	return f.pools[name]
}

// machineOf returns nil for a Node that no NodeClaim has.
func (f *fleet) machineOf(nodeName string) *machine { return f.claimed[f.providerIDs[nodeName]] }

func (r *run) poolChanged(change *history.Change, object *poolObject) {
	p := r.pool(change.Ref.Name)
	r.notePoolState(p, change, object)
	if p.generation != object.Metadata.Generation {
		p.budgets.set(r.now, object.Spec.Disruption.Budgets)
	}
	if p.replicas != nil && object.Spec.Replicas != nil && *object.Spec.Replicas < *p.replicas {
		p.scaledDown = r.now
	}
	p.generation, p.replicas = object.Metadata.Generation, object.Spec.Replicas
	if change.Gone() {
		p.generation = 0
	}
}

func (r *run) claimChanged(change *history.Change, claim *claimObject) {
	m := r.machines[change.Ref.UID]
	if m == nil {
		m = &machine{ref: change.Ref, pool: r.pool(claim.Metadata.Labels[karpv1.NodePoolLabelKey]), claim: claim, created: r.at}
		r.machines[change.Ref.UID] = m
		r.noteCreation(m)
	}
	before := m.claim
	m.claim, m.change, m.gone = claim, change, change.Gone()
	if m.gone {
		m.ended = r.at
	}
	r.live[m.ref.Name] = m
	if m.gone {
		delete(r.live, m.ref.Name)
	}
	if id := claim.Status.ProviderID; id != "" {
		r.claimed[id], m.node = m, r.nodes[id]
	}
	if m.initialized == 0 && claim.Status.Conditions.isTrue(karpv1.ConditionTypeInitialized) {
		m.initialized = r.at
		m.pool.addSpare(m)
	}
	r.noteDeadline(change, m, before)
	r.followClaim(change, m, before)
	r.recount(m)
	r.noteClaimState(m, before)
}

func (r *run) nodeChanged(change *history.Change, node *nodeObject) {
	id := node.Spec.ProviderID
	if id == "" {
		return
	}
	before := r.nodes[id]
	node.ref, node.change, r.nodes[id], r.providerIDs[change.Ref.Name] = change.Ref, change, node, id
	if change.Gone() {
		delete(r.nodes, id)
	}
	if m := r.claimed[id]; m != nil {
		m.node = r.nodes[id]
		if before != nil && m.node != nil {
			r.followNode(change, m, before)
		}
		r.recount(m)
	}
	r.noteNodeState(before, r.nodes[id], r.claimed[id])
}
