package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const autoModeManual = "https://docs.aws.amazon.com/eks/latest/userguide/create-node-pool.html"

var (
	noInstanceType     = newRule("no-instance-type", Error, "provisioning/no-type-fits")
	crashesController  = newRule("crashes-controller", Error, "known/bound-crash")
	unknownLabelValue  = newRule("unknown-label-value", Warning, "scheduling/well-known-labels")
	labelOverrides     = newRule("label-narrows-requirement", Warning, "provisioning/template-propagates")
	otherProviderLabel = newRule("other-providers-label", Warning, "scheduling/custom-labels")
	autoModeLifetime   = newRule("auto-mode-lifetime", Warning, autoModeManual)
	nodeClassMissing   = newRule("node-class-missing", Note, "provisioning/skips-unready-pool")

	_ = register(analyzer{order: 15, run: eachPool(checkRequirements)})
	_ = register(analyzer{order: 45, run: eachPool(missingClass)})
	_ = register(analyzer{order: 46, run: eachPool(overlongLifetime)})
)

const (
	nodePath         = "spec.template.spec."
	requirementsPath = nodePath + "requirements"
	labelsPath       = "spec.template.metadata.labels"
)

// pool is a v1 NodePool, with what its nodes may be.
type pool struct {
	*subject
	*placement.Pool
	spec karpv1.NodePoolSpec
	node karpv1.NodeClaimTemplateSpec
	// certain says that nothing that decides where pods go is invalid or a placeholder.
	certain bool
}

func poolOf(s *subject, typed *karpv1.NodePool) *pool {
	p := &pool{subject: s, Pool: placement.Of(typed), spec: typed.Spec, node: typed.Spec.Template.Spec}
	p.certain = s.isKnownValid(requirementsPath, labelsPath, nodePath+"taints", nodePath+"nodeClassRef.group", "spec.limits")
	// Auto Mode has defaults of its own.
	if p.Provider == placement.AutoMode {
		p.node.TerminationGracePeriod = cmp.Or(p.node.TerminationGracePeriod, &metav1.Duration{Duration: 24 * time.Hour})
		if !s.Has(nodePath + "expireAfter") {
			p.node.ExpireAfter = karpv1.MustParseNillableDuration("336h")
		}
	}
	return p
}

// requirementPath is that of the last requirement on a label, or else of all of them.
func (p *pool) requirementPath(key string) string {
	if _, i, found := lo.FindLastIndexOf(p.node.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return r.Key == key }); found {
		return fmt.Sprintf("%s[%d]", requirementsPath, i)
	}
	return requirementsPath
}

func checkRequirements(p *pass, pool *pool) {
	if !pool.certain {
		return
	}
	if why := pool.WhyNoType(); why != "" {
		named, _ := lo.Find(pool.node.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return strings.Contains(why, r.Key) })
		p.report(noInstanceType.on(pool.Object, pool.requirementPath(named.Key), details{
			"it " + why, "the NodePool is Ready, and can never launch a node", "correct its requirements and labels, all of which a node must meet",
		}))
		return
	}
	for i, requirement := range pool.node.Requirements {
		path, key := fmt.Sprintf("%s[%d]", requirementsPath, i), requirement.Key
		// Karpenter draws a value for a custom label, and panics if there is none to draw.
		if path == pool.requirementPath(key) && placement.IsCustom(key) && !lo.Try0(func() { pool.Offers(key).Any() }) {
			p.report(crashesController.on(pool.Object, path, details{
				"no number from 0 up meets the bounds on " + key, "Karpenter panics when it launches the NodePool's first node, which stops every NodePool", "correct the bounds",
			}))
		}
		if unknown := pool.UnknownValues(key, requirement.Values); len(unknown) > 0 && (requirement.Operator == corev1.NodeSelectorOpIn || requirement.Operator == corev1.NodeSelectorOpNotIn) {
			p.report(unknownLabelValue.on(pool.Object, path, details{
				fmt.Sprintf("no node has %s=%s", key, strings.Join(unknown, " or ")),
				lo.Ternary(requirement.Operator == corev1.NodeSelectorOpIn, "only the other values are used", "it rules nothing out"),
				"correct the value, or remove it",
			}))
		}
		if own := pool.OwnLabelFor(key); own != "" {
			p.report(otherProviderLabel.on(pool.Object, path, details{
				fmt.Sprintf("%s is a label of another provider than %s", key, pool.Provider), "it does not limit the instance types", "write " + own,
			}))
		}
		if value, labelled := pool.spec.Template.Labels[key]; labelled && !placement.IsCustom(key) && requirement.Operator == corev1.NodeSelectorOpIn && len(lo.Uniq(requirement.Values)) > 1 {
			p.report(labelOverrides.on(pool.Object, labelsPath+"."+key, details{
				fmt.Sprintf("the label %s=%s is a requirement too, although the requirements allow %s", key, value, inWords(requirement.Values)),
				"every node is " + value + ", and the other values are never used", "remove the label, which Karpenter sets on each node itself",
			}))
		}
	}
}

// missingClass is silent if the input has no NodeClass of that kind, as they may all be kept elsewhere.
func missingClass(p *pass, pool *pool) {
	const path = nodePath + "nodeClassRef"
	class := lo.FromPtr(pool.node.NodeClassRef)
	names := p.around.classes[class.GroupKind()]
	isBuiltIn := class.Name == "default" && (class.Group == placement.AutoMode || class.Group == placement.AKS)
	if len(names) == 0 || isBuiltIn || p.unseen[class.Kind] || p.incomplete[pool.Cluster] || !pool.isKnownValid(path) || slices.Contains(names, "") || slices.Contains(names, class.Name) {
		return
	}
	p.report(nodeClassMissing.on(pool.Object, path+".name", details{
		fmt.Sprintf("the input has no %s %s%s", class.Kind, class.Name, prefixed("; it has ", cmp.Or(text.Closest(class.Name, names), inWords(lo.Slice(lo.Uniq(names), 0, 3))))),
		"unless the cluster has it, the NodePool is not Ready and launches nothing", "correct the name, or check the NodeClass's file too",
	}))
}

func overlongLifetime(p *pass, pool *pool) {
	const longest = 21 * 24 * time.Hour
	if pool.Provider != placement.AutoMode || !pool.isKnownValid(nodePath+"expireAfter", nodePath+"terminationGracePeriod") {
		return
	}
	lifetime := lo.FromPtrOr(pool.node.ExpireAfter.Duration, longest+1)
	if pool.Has(nodePath + "terminationGracePeriod") {
		lifetime += pool.node.TerminationGracePeriod.Duration
	}
	if lifetime > longest {
		p.report(autoModeLifetime.on(pool.Object, nodePath+"expireAfter", details{
			"expireAfter and terminationGracePeriod add up to more than 21 days", "EKS Auto Mode lets no node live that long, and may refuse the NodePool", "keep their sum within 504h",
		}))
	}
}
