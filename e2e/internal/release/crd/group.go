package crd

import "strings"

// BufferGroup is that of CapacityBuffers, which Karpenter shares with the Cluster Autoscaler.
const BufferGroup = "autoscaling.x-k8s.io"

// IsKarpenters reports whether an API group is Karpenter's own, or a provider's, such as karpenter.k8s.aws.
func IsKarpenters(group string) bool { return strings.HasPrefix(group, "karpenter.") }
