// Package registration keeps pods off a simulated Node until its registration is common knowledge.
package registration

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// PolicyName is in the message of each of its refusals.
const PolicyName = "hold-until-registered.plumbline.test"

// Policy returns the policy that keeps the taint not-ready on a Node for as long as that is unregistered.
//
// A real node is unready for long after Karpenter has registered it. A simulated one could take a pod within milliseconds, and a busy controller
// manager would then evict it for the unregistered taint. With the policy, no pod is bound until the controller manager has seen that taint go.
func Policy() []client.Object {
	has := func(object, key string, effect corev1.TaintEffect) string {
		return fmt.Sprintf("%s.spec.?taints.orValue([]).exists(t, t.key == %q && t.effect == %q)", object, key, effect)
	}
	unready := func(object string) string { return has(object, corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule) }
	name := metav1.ObjectMeta{Name: PolicyName}
	updatesOfNodes := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
	}
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: updatesOfNodes}}},
			MatchConditions: []admissionv1.MatchCondition{{
				Name: "by-the-node-controller", Expression: `request.userInfo.username == "system:serviceaccount:kube-system:node-controller"`,
			}},
			Validations: []admissionv1.Validation{{
				Expression: fmt.Sprintf("!%s || !%s || %s", has("object", karpv1.UnregisteredTaintKey, corev1.TaintEffectNoExecute), unready("oldObject"), unready("object")),
				Message:    "a simulated Node keeps its not-ready taint until Karpenter has registered it",
			}},
		}},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}},
	}
}
