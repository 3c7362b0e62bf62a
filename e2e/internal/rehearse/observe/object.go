package observe

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/kwok/stages"
)

// machine is a NodeClaim.
type machine struct {
	ref  history.Ref
	node string
	Offering
	initialized, deleting bool
	// ended says that it has drained and its instance is going, after which it counts against no budget.
	ended     bool
	driftedBy string
	// expires is zero for one that never does. grace is its terminationGracePeriod, or empty.
	born, expires time.Time
	grace         string
	// deadline is when its drain is cut short, or zero.
	deadline time.Time
	rest
}

// rest is how long a node's pods have been left alone, which changes with every run of a CronJob.
type rest struct {
	since          time.Time
	consolidatable bool
}

type node struct {
	tainted, protected bool
	allocatable        amounts
}

type amounts struct{ milliCPU, memory int64 }

func amountsOf(resources corev1.ResourceList) amounts {
	return amounts{resources.Cpu().MilliValue(), resources.Memory().Value()}
}

type pod struct {
	ref            history.Ref
	workload, node string
	// labels are as a selector would write them, so that pods can be compared.
	labels                        string
	ready, terminating, protected bool
	// brief says that it is a CronJob's, and unwell that it was exported unready, and stays so.
	daemon, brief, unwell bool
	// protectedUntil is zero unless its protection ends. ends is when one that is terminating or brief will have gone.
	protectedUntil, ends time.Time
	grace                time.Duration
	requests             amounts
	// tolerant says that a drain leaves it where it is.
	tolerant bool
	// tried says that the scheduler has placed it or failed to, before which Karpenter ignores it.
	tried bool
}

func (p pod) pending() bool   { return p.node == "" && !p.terminating && !p.daemon }
func (p pod) available() bool { return p.ready && !p.terminating }

type pdb struct {
	ref      history.Ref
	selector labels.Selector
	status   pdbStatus
	// sparesUnready says that it lets a pod that is not ready be evicted, whatever it allows.
	sparesUnready bool
}

type pdbStatus struct{ allowed, healthy, desired, expected int32 }

func machineOf(ref history.Ref, claim *karpv1.NodeClaim, conditions []metav1.Condition) machine {
	m := machine{
		ref: ref, node: claim.Status.NodeName, born: claim.CreationTimestamp.Time, deleting: claim.DeletionTimestamp != nil,
		Offering: Offering{
			claim.Labels[karpv1.NodePoolLabelKey], claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone], claim.Labels[karpv1.CapacityTypeLabelKey],
		},
		initialized: meta.IsStatusConditionTrue(conditions, karpv1.ConditionTypeInitialized),
		ended:       meta.IsStatusConditionTrue(conditions, karpv1.ConditionTypeInstanceTerminating),
		rest:        rest{claim.Status.LastPodEventTime.Time, meta.IsStatusConditionTrue(conditions, karpv1.ConditionTypeConsolidatable)},
	}
	if m.since.IsZero() && m.initialized {
		m.since = meta.FindStatusCondition(conditions, karpv1.ConditionTypeInitialized).LastTransitionTime.Time
	}
	m.deadline, _ = time.Parse(time.RFC3339, claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey]) // most have none
	if meta.IsStatusConditionTrue(conditions, karpv1.ConditionTypeDrifted) {
		m.driftedBy = meta.FindStatusCondition(conditions, karpv1.ConditionTypeDrifted).Reason
	}
	if life := claim.Spec.ExpireAfter.Duration; life != nil {
		m.expires = claim.CreationTimestamp.Add(*life)
	}
	if grace := claim.Spec.TerminationGracePeriod; grace != nil {
		m.grace = text.Duration(grace.Duration)
	}
	return m
}

func podOf(ref history.Ref, typed *corev1.Pod) pod {
	// Newer releases also take a duration.
	annotation := typed.Annotations[karpv1.DoNotDisruptAnnotationKey]
	limited, _ := time.ParseDuration(annotation)
	p := pod{
		ref: ref, workload: typed.Annotations[plan.WorkloadAnnotation], node: typed.Spec.NodeName, labels: labels.Set(typed.Labels).String(),
		ready:       slices.ContainsFunc(typed.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }),
		terminating: typed.DeletionTimestamp != nil, protected: annotation == "true" || limited > 0,
		brief: lo.HasKey(typed.Annotations, plan.RunTimeAnnotation), unwell: typed.Annotations[stages.ReadyAnnotation] == "false",
		ends: lo.FromPtr(typed.DeletionTimestamp).Time, grace: time.Duration(lo.FromPtr(typed.Spec.TerminationGracePeriodSeconds)) * time.Second,
		requests: amountsOf(resourcehelper.PodRequests(typed, resourcehelper.PodResourcesOptions{})), tolerant: placement.Tolerates(&typed.Spec, &karpv1.DisruptedNoScheduleTaint),
		tried:  typed.Spec.NodeName != "" || slices.ContainsFunc(typed.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }),
		daemon: lo.FromPtr(metav1.GetControllerOfNoCopy(typed)).Kind == "DaemonSet",
	}
	if runs, err := time.ParseDuration(typed.Annotations[plan.RunTimeAnnotation]); err == nil && !p.terminating && typed.Status.StartTime != nil {
		p.ends = typed.Status.StartTime.Add(runs + time.Second)
	}
	if limited > 0 && typed.Status.StartTime != nil {
		p.protectedUntil = typed.Status.StartTime.Add(limited)
	}
	return p
}

func whyUnready(change *history.Change) string {
	conditions := change.Common().Status.Conditions
	if meta.IsStatusConditionTrue(conditions, "Ready") {
		return ""
	}
	if cause, found := lo.Find(conditions, func(c metav1.Condition) bool { return c.Type != "Ready" && c.Status == metav1.ConditionFalse }); found {
		return cause.Type + ": " + cause.Message
	}
	return "Karpenter has not found it ready"
}
