package explain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// describeChange says what differs between two versions of an object, the most telling first. Before is nil for the first.
func describeChange(before, after *history.Change) Line {
	l := Line{About: after.Ref, Kind: Change}
	if after.Gone() {
		l.What = "gone"
		return l
	}
	now := after.Common()
	if before == nil {
		l.What = join(append([]string{"created"}, conditionChanges(nil, now.Status.Conditions)...))
		return l
	}
	was := before.Common()
	oldBody, newBody := bodyOf(before), bodyOf(after)
	taints := setChanges("taint", oldBody.taints, newBody.taints)
	var parts []string
	switch changed := changedCondition(was.Status.Conditions, now.Status.Conditions); {
	case was.DeletionTimestamp == nil && now.DeletionTimestamp != nil:
		l.Kind, parts = Deletion, []string{"deletionTimestamp set"}
	case len(taints) > 0:
		l.Kind, l.Label = Taint, "untainted"
		if strings.HasSuffix(taints[0], " added") {
			l.Label = "tainted"
		}
	case changed != "":
		l.Kind, l.Label = Condition, changed
	}
	if was.Generation != now.Generation {
		parts = append(parts, fmt.Sprintf("generation %d -> %d", was.Generation, now.Generation))
	}
	l.What = join(slices.Concat(parts,
		conditionChanges(was.Status.Conditions, now.Status.Conditions),
		taints,
		setChanges("finalizer", was.Finalizers, now.Finalizers),
		mapChanges("", oldBody.fields, newBody.fields),
		mapChanges("label ", was.Labels, now.Labels),
		mapChanges("annotation ", was.Annotations, now.Annotations)))
	return l
}

// changedCondition names one of the conditions that have a new status or reason, or were removed. Ready sums up the others.
func changedCondition(before, after []metav1.Condition) (label string) {
	for _, now := range after {
		was := meta.FindStatusCondition(before, now.Type)
		if (was == nil || was.Status != now.Status || was.Reason != now.Reason) && (label == "" || now.Type == "Ready") {
			label = strings.TrimSuffix(now.Type+"="+string(now.Status), "=True")
		}
	}
	for _, was := range before {
		if label == "" && meta.FindStatusCondition(after, was.Type) == nil {
			label = was.Type + " removed"
		}
	}
	return label
}

func join(parts []string) string { return strings.Join(parts, "; ") }

func conditionChanges(before, after []metav1.Condition) (parts []string) {
	restated := map[int64][]string{}
	for _, now := range after {
		was := meta.FindStatusCondition(before, now.Type)
		if was != nil && was.Status == now.Status && was.Reason == now.Reason {
			if was.ObservedGeneration != now.ObservedGeneration {
				restated[now.ObservedGeneration] = append(restated[now.ObservedGeneration], now.Type)
			}
			continue
		}
		part := fmt.Sprintf("%s=%s", now.Type, now.Status)
		if now.Reason != "" && now.Reason != now.Type {
			part += " (" + now.Reason + ")"
		}
		if now.ObservedGeneration > 1 {
			part += fmt.Sprintf(" for generation %d", now.ObservedGeneration)
		}
		parts = append(parts, part)
	}
	for _, was := range before {
		if meta.FindStatusCondition(after, was.Type) == nil {
			parts = append(parts, was.Type+" removed")
		}
	}
	for _, generation := range slices.Sorted(maps.Keys(restated)) {
		parts = append(parts, fmt.Sprintf("unchanged for generation %d: %s", generation, strings.Join(restated[generation], ", ")))
	}
	return parts
}

func setChanges(noun string, before, after []string) (parts []string) {
	for _, item := range lo.Without(after, before...) {
		parts = append(parts, fmt.Sprintf("%s %s added", noun, item))
	}
	for _, item := range lo.Without(before, after...) {
		parts = append(parts, fmt.Sprintf("%s %s removed", noun, item))
	}
	return parts
}

func mapChanges(prefix string, before, after map[string]string) (parts []string) {
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if was, existed := before[key]; !existed || was != after[key] {
			parts = append(parts, prefix+key+"="+after[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, exists := after[key]; !exists {
			parts = append(parts, prefix+key+" removed")
		}
	}
	return parts
}

// body is the telling part of an object of any kind: its spec, the plain fields of its status, and what a NodeClass has selected.
type body struct {
	taints []string
	fields map[string]string
}

func bodyOf(change *history.Change) body {
	var object struct{ Spec, Status map[string]json.RawMessage }
	var taints []corev1.Taint
	// What does not decode is left out of the description; the history file has it.
	_ = json.Unmarshal(change.JSON(), &object)
	_ = json.Unmarshal(object.Spec["taints"], &taints)
	delete(object.Spec, "taints")

	b := body{fields: map[string]string{}}
	for _, taint := range taints {
		b.taints = append(b.taints, taint.ToString())
	}
	b.flatten("spec", object.Spec)
	for name, value := range object.Status {
		if plain := !bytes.ContainsAny(value[:1], "{["); plain && !strings.HasSuffix(name, "Time") {
			b.fields["status."+name] = string(bytes.Trim(value, `"`))
		} else if change.Ref.Kind == NodeClassKind && selected(value) != "" {
			b.fields["status."+name] = selected(value)
		}
	}
	return b
}

func (b body) flatten(path string, fields map[string]json.RawMessage) {
	for name, value := range fields {
		var nested map[string]json.RawMessage
		if json.Unmarshal(value, &nested) == nil {
			b.flatten(path+"."+name, nested)
		} else {
			b.fields[path+"."+name] = string(bytes.Trim(value, `"`))
		}
	}
}

// describeInstance turns a ledger entry into a line about its NodeClaim. Other ConfigMaps are left out.
func (n Describer) describeInstance(change *history.Change) Line {
	entry, err := history.As[*corev1.ConfigMap](change)
	if err != nil || entry.Labels[cloud.InstanceLabel] == "" || change.Type == watch.Modified {
		return Line{}
	}
	instance, err := cloud.InstanceIn(entry)
	if err != nil {
		return Line{About: change.Ref, Kind: Change, What: err.Error()}
	}
	l := Line{About: history.Ref{Kind: "NodeClaim", Name: instance.NodeClaim}, Kind: Change, What: "instance terminated"}
	// EC2 is not told which NodeClaim an instance is for, and some are for none.
	if instance.NodeClaim == "" {
		l.About.Name = n.claims()[instanceID(instance.ProviderID)]
		if l.About.Name == "" {
			l.About = history.Ref{Kind: "Node", Name: instance.NodeName}
		}
	}
	if !change.Gone() {
		l.What = "instance launched: " + strings.Join(lo.Compact([]string{
			instance.Labels[corev1.LabelInstanceTypeStable], instance.Labels[karpv1.CapacityTypeLabelKey], instance.Labels[corev1.LabelTopologyZone],
		}), ", ")
	}
	return l
}
