package userdata

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"
)

type bottlerocketConfig struct {
	Settings struct {
		Kubernetes *struct {
			Labels         map[string]string   `toml:"node-labels"`
			Taints         map[string][]string `toml:"node-taints"`
			MaxPods        *int32              `toml:"max-pods"`
			KubeReserved   map[string]string   `toml:"kube-reserved"`
			SystemReserved map[string]string   `toml:"system-reserved"`
			EvictionHard   map[string]string   `toml:"eviction-hard"`
		} `toml:"kubernetes"`
		Bootstrap map[string]struct {
			Commands [][]string `toml:"commands"`
		} `toml:"bootstrap-commands"`
	} `toml:"settings"`
}

func parseBottlerocket(text string) (Kubelet, error) {
	var config bottlerocketConfig
	if err := toml.Unmarshal([]byte(text), &config); err != nil {
		return Kubelet{}, fmt.Errorf("%w, and this is neither MIME nor Bottlerocket's TOML: %w", ErrFamily, err)
	}
	settings := config.Settings.Kubernetes
	if settings == nil {
		return Kubelet{}, fmt.Errorf("%w, and this has no settings.kubernetes", ErrFamily)
	}
	kubelet := Kubelet{
		Family: awsv1.AMIFamilyBottlerocket, Labels: settings.Labels, MaxPods: settings.MaxPods,
		KubeReserved: settings.KubeReserved, SystemReserved: settings.SystemReserved, EvictionHard: settings.EvictionHard,
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Taints)) {
		for _, taint := range settings.Taints[key] {
			value, effect, paired := strings.Cut(taint, ":")
			if !paired {
				return Kubelet{}, fmt.Errorf("the taint %s, %q, is not value:Effect", key, taint)
			}
			kubelet.Taints = append(kubelet.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
	for _, step := range config.Settings.Bootstrap {
		kubelet.RAID0 = kubelet.RAID0 || slices.ContainsFunc(step.Commands, bindsInstanceStore)
	}
	return kubelet, nil
}

func bindsInstanceStore(command []string) bool {
	bind := []string{"apiclient", "ephemeral-storage", "bind"}
	return len(command) >= len(bind) && slices.Equal(command[:len(bind)], bind)
}
