package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

const migrationGuide = "https://karpenter.sh/v1.0/upgrading/v1-migration/"

var (
	protectionIgnored = newRule("do-not-disrupt-ignored", Warning, "do-not-disrupt/pod-blocks")
	retiredName       = newRule("retired-name", Warning, migrationGuide)

	_ = register(analyzer{order: 60, run: eachWorkload(checkPodNames)})
	_ = register(analyzer{order: 61, run: eachObject(checkObjectNames)})
)

const (
	doNotDisrupt = karpv1.DoNotDisruptAnnotationKey
	unprotected  = "it protects nothing, so Karpenter may disrupt the node at any time"
)

var (
	retiredProtections = []string{"karpenter.sh/do-not-evict", "karpenter.sh/do-not-consolidate"}
	// retiredLabels has what took each one's place.
	retiredLabels = map[string]string{"karpenter.sh/provisioner-name": karpv1.NodePoolLabelKey}
	oldTaint      = "karpenter.sh/disruption"
)

// protects reports whether a release heeds this value of do-not-disrupt on a pod.
func protects(value, karpenter string) bool {
	length, err := time.ParseDuration(value)
	return value == "true" || err == nil && length > 0 && release.Set(">=1.12").Has(karpenter)
}

func checkPodNames(p *pass, w *workload) {
	annotations := w.podPath + "metadata.annotations."
	value, annotated := w.template.Annotations[doNotDisrupt]
	misplaced := details{consequence: unprotected, fix: "move it to the annotations of the pod template"}
	switch {
	case annotated && !protects(value, p.karpenter) && !strings.EqualFold(value, "false") && w.isKnownValid(annotations+doNotDisrupt):
		p.report(protectionIgnored.shownBy("do-not-disrupt/duration").on(w.Object, annotations+doNotDisrupt, details{
			fmt.Sprintf("Karpenter %s does not understand %s: %q", p.karpenter, doNotDisrupt, value), unprotected, `write "true", or from 1.12 a duration such as 4h`,
		}))
	case annotated:
	case w.podPath != "" && protects(w.Text("metadata.annotations."+doNotDisrupt), p.karpenter):
		misplaced.message = fmt.Sprintf("%s is on the %s itself, and its pods do not get it", doNotDisrupt, w.Kind.Kind)
		// An operator may pass its object's annotations on.
		if w.Typed != nil || isRollout(w.Object) {
			p.report(protectionIgnored.on(w.Object, "metadata.annotations."+doNotDisrupt, misplaced))
		}
	case protects(w.Text("spec.jobTemplate.metadata.annotations."+doNotDisrupt), p.karpenter):
		misplaced.message = doNotDisrupt + " is on the Job, and its pods do not get it"
		p.report(protectionIgnored.on(w.Object, "spec.jobTemplate.metadata.annotations."+doNotDisrupt, misplaced))
	case w.template.Labels[doNotDisrupt] == "true":
		misplaced.message = doNotDisrupt + " is a label here, and Karpenter reads only the annotation"
		p.report(protectionIgnored.on(w.Object, w.podPath+"metadata.labels."+doNotDisrupt, misplaced))
	default:
		for _, f := range retiredAnnotations(w.subject, annotations) {
			p.report(f)
		}
	}
	for _, old := range slices.Sorted(maps.Keys(retiredLabels)) {
		if lo.EveryBy(w.pod().Demands, func(d placement.Demand) bool {
			return names(d, old) && (requires(d, old) || !names(d, retiredLabels[old]))
		}) {
			p.report(retiredName.on(w.Object, w.selectorPath(), details{
				"it selects by " + old + ", which no node has any more",
				lo.Ternary(w.hasDeadSelector(), "its pods stay Pending", "its pods are no longer kept off Karpenter's nodes"), "write " + retiredLabels[old],
			}))
		}
	}
	tolerations := w.template.Spec.Tolerations
	if i := slices.IndexFunc(tolerations, func(t corev1.Toleration) bool { return t.Key == oldTaint }); i >= 0 && !placement.Tolerates(&w.template.Spec, &karpv1.DisruptedNoScheduleTaint) {
		p.report(retiredName.on(w.Object, fmt.Sprintf("%sspec.tolerations[%d]", w.podPath, i), details{
			"it tolerates " + oldTaint + ", and the taint is now " + karpv1.DisruptedTaintKey,
			"its pods are evicted in a drain like any others", "write " + karpv1.DisruptedTaintKey + ", or remove the toleration",
		}))
	}
}

func names(d placement.Demand, key string) bool {
	return slices.ContainsFunc(d, func(r *scheduling.Requirement) bool { return r.Key == key })
}

func requires(d placement.Demand, key string) bool {
	return slices.ContainsFunc(d, func(r *scheduling.Requirement) bool {
		return r.Key == key && (r.Operator() == corev1.NodeSelectorOpIn || r.Operator() == corev1.NodeSelectorOpExists)
	})
}

func (w *workload) hasDeadSelector() bool {
	return lo.SomeBy(lo.Keys(retiredLabels), func(old string) bool {
		return lo.EveryBy(w.pod().Demands, func(d placement.Demand) bool { return requires(d, old) })
	})
}

// retiredAnnotations takes a path that ends in a dot.
func retiredAnnotations(s *subject, annotations string) (findings []Finding) {
	for _, old := range retiredProtections {
		if s.Text(annotations+old) == "true" && !s.Has(annotations+doNotDisrupt) {
			findings = append(findings, retiredName.on(s.Object, annotations+old, details{"Karpenter ignores " + old + " from 1.0", unprotected, "write " + doNotDisrupt}))
		}
	}
	return findings
}

func checkObjectNames(p *pass, s *subject) (findings []Finding) {
	const own, template = "metadata.annotations.", "spec.template.metadata.annotations."
	if s.Kind.Kind == "Node" {
		return retiredAnnotations(s, own)
	}
	if s.pool == nil && s.Kind.GroupKind() != ec2NodeClass {
		return nil
	}
	if s.pool != nil && s.Text(own+doNotDisrupt) == "true" && !s.Has(template+doNotDisrupt) {
		findings = append(findings, protectionIgnored.shownBy("do-not-disrupt/node-blocks").on(s.Object, own+doNotDisrupt, details{
			doNotDisrupt + " is on the NodePool itself, and its nodes do not get it", unprotected, `move it to spec.template.metadata.annotations, or set a budget of "0"`,
		}))
	}
	for key := range s.At("metadata.annotations").Parts() {
		if strings.HasPrefix(key, "compatibility.karpenter.") && strings.Contains(key, "/v1beta1-") && !strings.HasSuffix(key, "nodeclass-reference") && release.Set(">=1.1").Has(p.karpenter) {
			findings = append(findings, retiredName.on(s.Object, own+key, details{
				"Karpenter ignores " + key + " from 1.1", "the kubelet settings or the Ubuntu image that it holds are lost", "move them to the EC2NodeClass's spec, and remove the annotation",
			}))
		}
	}
	return append(findings, retiredAnnotations(s, template)...)
}
