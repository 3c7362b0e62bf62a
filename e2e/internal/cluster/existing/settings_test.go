package existing

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

func karpenterWith(container corev1.Container) *appsv1.Deployment {
	deployment := &appsv1.Deployment{}
	container.Name = "controller"
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "sidecar"}, container}
	return deployment
}

func TestSettingsAddToTheUsersAndAreUndone(t *testing.T) {
	g := NewWithT(t)
	fromField := corev1.EnvVar{Name: "BATCH", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "a"}}}
	original := karpenterWith(corev1.Container{Env: []corev1.EnvVar{{Name: "FEATURE_GATES", Value: "Overridden=true"}, fromField, {Name: "FEATURE_GATES", Value: "Mine=true"}}})
	deployment := original.DeepCopy()
	env := &deployment.Spec.Template.Spec.Containers[1].Env

	g.Expect(applySettings(deployment, "controller", map[string]string{"FEATURE_GATES": "First=true", "EARLIER": "1"})).To(Succeed())
	g.Expect(applySettings(deployment, "controller", map[string]string{"FEATURE_GATES": "Second=true", "BATCH": "$(A)", "NEW": "1"})).To(Succeed())
	g.Expect(*env).To(Equal([]corev1.EnvVar{
		{Name: "FEATURE_GATES", Value: "Overridden=true"}, {Name: "BATCH", Value: "$$(A)"}, {Name: "FEATURE_GATES", Value: "Mine=true,Second=true"}, {Name: "NEW", Value: "1"},
	}))

	// The user may edit it before they run down.
	for _, edited := range []*appsv1.Deployment{deployment, original} {
		setVariable(&edited.Spec.Template.Spec.Containers[1], "LATER", &corev1.EnvVar{Name: "LATER"})
		setVariable(&edited.Spec.Template.Spec.Containers[1], "FEATURE_GATES", &corev1.EnvVar{Name: "FEATURE_GATES", Value: "Later=true"})
	}
	g.Expect(undoSettings(deployment)).To(Succeed())
	g.Expect(equality.Semantic.DeepEqual(deployment, original)).To(BeTrue(), "%v", deployment)
}

func TestSettingThatAFlagWouldOverrideIsRefused(t *testing.T) {
	deployment := karpenterWith(corev1.Container{Args: []string{"--feature-gates=NodeRepair=false"}})
	NewWithT(t).Expect(applySettings(deployment, "controller", map[string]string{"FEATURE_GATES": "NodeRepair=true"})).To(MatchError(ContainSubstring("passes --feature-gates")))
}

func TestGatesThatComeFromAnotherObjectAreNotReplaced(t *testing.T) {
	for _, container := range []corev1.Container{{Env: []corev1.EnvVar{{Name: "FEATURE_GATES", ValueFrom: &corev1.EnvVarSource{}}}}, {EnvFrom: []corev1.EnvFromSource{{}}}} {
		NewWithT(t).Expect(applySettings(karpenterWith(container), "controller", map[string]string{"FEATURE_GATES": "NodeRepair=true"})).To(MatchError(ContainSubstring("from another object")))
	}
}
