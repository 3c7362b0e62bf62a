package kind

import (
	"context"
	"fmt"
	"strconv"

	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

const optInRole = "plumbline-opt-in"

func karpenterAccount() rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: karpenter, Name: karpenter}
}

// optInRules are what features that are off by default need, and some charts grant only through a value of theirs, or not at all.
func optInRules(settings map[string]string) (rules []rbacv1.PolicyRule) {
	if ignored, err := strconv.ParseBool(settings[release.IgnoreDRASetting]); err == nil && !ignored {
		rules = append(rules, rbacv1.PolicyRule{
			APIGroups: []string{resourcev1.GroupName}, Resources: []string{"deviceclasses", "resourceclaims", "resourceslices"}, Verbs: []string{"get", "list", "watch"},
		})
	}
	if release.PodDeletionCostManagement.IsOn(release.DefaultKarpenter, settings) {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"patch"}})
	}
	return rules
}

// grantOptIn takes back what earlier settings needed, so that the defaults run with the chart's RBAC alone.
func (c *Cluster) grantOptIn(ctx context.Context, settings map[string]string) error {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: optInRole}}
	if _, err := controllerutil.CreateOrUpdate(ctx, c.api, role, func() error {
		role.Rules = optInRules(settings)
		return nil
	}); err != nil {
		return fmt.Errorf("granting what Karpenter's settings need: %w", err)
	}
	return nil
}
