package kube

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PodOf points into a pod, or into a workload's template for its pods. For any other object it returns nils.
func PodOf(object client.Object) (*metav1.ObjectMeta, *corev1.PodSpec) {
	var template *corev1.PodTemplateSpec
	switch object := object.(type) {
	case *corev1.Pod:
		return &object.ObjectMeta, &object.Spec
	case *corev1.PodTemplate:
		template = &object.Template
	case *corev1.ReplicationController:
		template = object.Spec.Template
	case *appsv1.Deployment:
		template = &object.Spec.Template
	case *appsv1.ReplicaSet:
		template = &object.Spec.Template
	case *appsv1.StatefulSet:
		template = &object.Spec.Template
	case *appsv1.DaemonSet:
		template = &object.Spec.Template
	case *batchv1.Job:
		template = &object.Spec.Template
	case *batchv1.CronJob:
		template = &object.Spec.JobTemplate.Spec.Template
	}
	if template == nil {
		return nil, nil
	}
	return &template.ObjectMeta, &template.Spec
}
