//go:build no_dra

package provider

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

func describeDevices(*cloudprovider.InstanceType, gpu.Sharing) {}

func resourceSlices(cloud.Instance, metav1.ObjectMeta) []client.Object { return nil }
