package role

import (
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// World returns the roles in the simulated world.
func World() Cloud {
	return Cloud{
		Small:         InstanceType{Name: "c-1x-amd64-linux", CPUs: 1},
		Large:         InstanceType{Name: "c-8x-amd64-linux", CPUs: 8},
		GPU:           InstanceType{Name: gpu.TypeWith1, CPUs: 4, GPUs: 1},
		Zones:         aws.WorldZones(),
		CapacityTypes: []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot},
		Drift:         json.RawMessage(fmt.Sprintf(`{"metadata": {"annotations": {%q: "{\"image\": \"v2\"}"}}}`, cloud.ConfigAnnotation)),
		Reservation:   Reservation{ID: "cr-roomy"},
		Fault:         Fault{Type: corev1.NodeReady, Status: corev1.ConditionFalse, After: 10 * time.Minute},
	}
}
