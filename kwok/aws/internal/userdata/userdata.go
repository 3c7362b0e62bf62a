// Package userdata reads what an instance's user data tells its kubelet. Nothing in it is ever run.
package userdata

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// ErrFamily says that user data is for an image that the simulator does not implement.
var ErrFamily = errors.New("the simulator reads the user data of the AL2023 and Bottlerocket families only")

// Kubelet is how a kubelet is set up. What is nil or empty is left to its default.
type Kubelet struct {
	// Family is the AMI family, as a NodeClass spells it.
	Family               string
	Labels               map[string]string
	Taints               []corev1.Taint
	MaxPods, PodsPerCore *int32
	// KubeReserved and SystemReserved hold quantities, and EvictionHard quantities or percentages.
	KubeReserved, SystemReserved, EvictionHard map[string]string
	// RAID0 puts ephemeral storage on the instance store.
	RAID0 bool
}

// Parse reads user data that is already decoded from base64. If it is empty, the kubelet has AL2023's defaults.
func Parse(text string) (Kubelet, error) {
	text = strings.TrimSpace(text)
	parse := parseBottlerocket
	switch {
	case text == "":
		return Kubelet{Family: awsv1.AMIFamilyAL2023}, nil
	case strings.HasPrefix(text, "MIME-Version:"), strings.HasPrefix(text, "Content-Type:"):
		parse = parseAL2023
	}
	kubelet, err := parse(text)
	if err != nil {
		return Kubelet{}, err
	}
	return kubelet, kubelet.checkAmounts()
}

func (k Kubelet) checkAmounts() error {
	for _, reserved := range []map[string]string{k.KubeReserved, k.SystemReserved} {
		for name, amount := range reserved {
			if _, err := resource.ParseQuantity(amount); err != nil {
				return fmt.Errorf("the reserved %s, %q, is no quantity", name, amount)
			}
		}
	}
	for signal, threshold := range k.EvictionHard {
		if !isThreshold(threshold) {
			return fmt.Errorf("the eviction threshold of %s, %q, is no quantity or percentage", signal, threshold)
		}
	}
	return nil
}

func isThreshold(text string) bool {
	if number, relative := strings.CutSuffix(text, "%"); relative {
		percent, err := strconv.ParseFloat(number, 64)
		return err == nil && percent >= 0 && percent <= 100
	}
	_, err := resource.ParseQuantity(text)
	return err == nil
}
