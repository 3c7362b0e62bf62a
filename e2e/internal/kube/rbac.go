package kube

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Write is the rule for changing resources of a group.
func Write(group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"create", "update", "patch", "delete"}}
}

// DriverWrites are what a simulated cloud needs, to play the DRA and CSI drivers of its nodes.
func DriverWrites() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{Write("resource.k8s.io", "resourceslices"), Write("storage.k8s.io", "csinodes")}
}

// SimulatorWrites are what a simulated cloud needs if it is a program of its own.
func SimulatorWrites() []rbacv1.PolicyRule {
	return append(DriverWrites(), Write("", "nodes", "configmaps"))
}

// Grant returns a role and its binding that let a subject read everything, and make these writes.
func Grant(subject rbacv1.Subject, writes ...rbacv1.PolicyRule) []client.Object {
	read := rbacv1.PolicyRule{APIGroups: []string{rbacv1.APIGroupAll}, Resources: []string{rbacv1.ResourceAll}, Verbs: []string{"get", "list", "watch"}}
	return Bind(subject.Name, subject, append(writes, read)...)
}

// Bind returns a ClusterRole with these rules, and its binding to a subject.
func Bind(name string, subject rbacv1.Subject, rules ...rbacv1.PolicyRule) []client.Object {
	meta := metav1.ObjectMeta{Name: name}
	return []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
			Subjects:   []rbacv1.Subject{subject},
		},
	}
}
