package invariant

import (
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

// pods follows the pods, their PDBs, and the requests that remove them.
type pods struct {
	// podsByUID has every pod that was ever seen, and podsByName the latest of each name.
	podsByUID  map[types.UID]*pod
	podsByName map[types.NamespacedName]*pod
	// podsOn has those that exist, by the name of their Node.
	podsOn map[string]sets.Set[*pod]
	pdbs   pdbIndex
	// removals are the first granted eviction of a pod by anyone, or DELETE by Karpenter.
	removals map[types.NamespacedName]position
	deletes  []position
}

type pod struct {
	ref     history.Ref
	labels  map[string]string
	machine *machine
	// healthy is as a PDB counts it. New labels start it afresh.
	healthy streak
	// stays says that a drain leaves the pod alone.
	stays, evicted bool
	grace          time.Duration
	// deletedAt is the first version with a deletionTimestamp, and deletionGrace the time that it gave.
	deletedAt     uint64
	deletionGrace time.Duration
	change        *history.Change
	daemon        bool
	// boundAt is when it was first seen on a node, and endedAt when it had first succeeded or failed.
	boundAt, endedAt time.Time
	wait
}

func newPods() pods {
	return pods{
		podsByUID: map[types.UID]*pod{}, podsByName: map[types.NamespacedName]*pod{}, podsOn: map[string]sets.Set[*pod]{},
		pdbs: newPDBIndex(), removals: map[types.NamespacedName]position{},
	}
}

func nameOf(ref history.Ref) types.NamespacedName {
	return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
}

func (r *run) podRequested(request *history.Request) {
	if request.Object.Kind != "Pod" || request.DryRun || request.Code >= http.StatusMultipleChoices {
		return
	}
	deletes := request.Verb == "delete" && request.User == history.KarpenterUser
	if deletes {
		r.deletes = append(r.deletes, r.at)
	}
	if name := nameOf(request.Object); (deletes || request.Subresource == "eviction") && r.removals[name] == 0 {
		r.removals[name] = r.at
	}
}

func (r *run) podChanged(change *history.Change, object *podObject) {
	meta, name := &object.Metadata, nameOf(change.Ref)
	p := r.podsByUID[change.Ref.UID]
	if p == nil {
		p = &pod{ref: change.Ref, grace: time.Duration(object.Spec.TerminationGracePeriodSeconds) * time.Second}
		r.podsByUID[change.Ref.UID], r.podsByName[name] = p, p
		p.daemon = meta.ownedBy("DaemonSet")
		r.noteDemand(p)
	}
	p.change = change
	r.place(p, object.Spec.NodeName, change.Gone())

	// The API server adds this condition just before it deletes an evicted pod.
	if !p.evicted && object.Status.Conditions.get(string(corev1.DisruptionTarget)).Reason == "EvictionByEvictionAPI" {
		p.evicted = true
		r.judgeEviction(p)
		r.judgeNeedForEviction(p)
	}
	r.followScheduling(p, object)
	leaving := meta.deleting() || change.Gone()
	if leaving && p.deletedAt == 0 {
		p.deletedAt, p.deletionGrace = change.Version, time.Duration(meta.DeletionGracePeriodSeconds)*time.Second
		if m, at := p.machine, r.removals[name]; m != nil && m.disruption != nil && at != 0 && r.record(at).Request.User == history.KarpenterUser {
			r.noteDrain(m.disruption, m.node == nil || m.node.Metadata.deleting())
		}
	}
	p.healthy.set(r.now, p.healthy.holds() && maps.Equal(p.labels, meta.Labels))
	p.healthy.set(r.now, !leaving && object.Status.Phase == corev1.PodRunning && object.Status.Conditions.isTrue(ready))
	p.labels, p.stays = meta.Labels, staysThroughDrain(object)
	if change.Gone() {
		p.labels = nil
		r.notePodGone(p)
		delete(r.removals, name)
	}
}

func (r *run) place(p *pod, nodeName string, gone bool) {
	if nodeName == "" {
		return
	}
	if p.machine == nil {
		p.machine = r.machineOf(nodeName)
	}
	if r.podsOn[nodeName] == nil {
		r.podsOn[nodeName] = sets.New[*pod]()
	}
	r.podsOn[nodeName].Insert(p)
	if gone {
		r.podsOn[nodeName].Delete(p)
	}
}

func staysThroughDrain(object *podObject) bool {
	tolerates := func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == karpv1.DisruptedTaintKey) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	}
	return object.Metadata.ownedBy("Node") || slices.ContainsFunc(object.Spec.Tolerations, tolerates)
}
