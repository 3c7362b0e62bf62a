package userdata

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const nodeConfigType = "application/node.eks.aws"

type nodeConfig struct {
	Spec struct {
		Instance struct {
			LocalStorage struct {
				Strategy string `json:"strategy"`
			} `json:"localStorage"`
		} `json:"instance"`
		Kubelet struct {
			Flags  []string `json:"flags"`
			Config struct {
				Taints         []corev1.Taint    `json:"registerWithTaints"`
				MaxPods        *int32            `json:"maxPods"`
				PodsPerCore    *int32            `json:"podsPerCore"`
				KubeReserved   map[string]string `json:"kubeReserved"`
				SystemReserved map[string]string `json:"systemReserved"`
				EvictionHard   map[string]string `json:"evictionHard"`
			} `json:"config"`
		} `json:"kubelet"`
	} `json:"spec"`
}

// parseAL2023 merges the NodeConfigs in order, so Karpenter's, which is last, wins over the user's.
func parseAL2023(text string) (Kubelet, error) {
	documents, err := nodeConfigsIn(text)
	if err != nil {
		return Kubelet{}, fmt.Errorf("reading MIME user data: %w", err)
	}
	if len(documents) == 0 {
		return Kubelet{}, fmt.Errorf("%w, and this MIME archive has no NodeConfig", ErrFamily)
	}
	var merged nodeConfig
	var taints []corev1.Taint
	labels := map[string]string{}
	for _, document := range documents {
		// Decoding merges maps, as it should, but would mix a list's entries with the earlier ones.
		kubelet := &merged.Spec.Kubelet
		kubelet.Flags, kubelet.Config.Taints = nil, nil
		if err := yaml.Unmarshal(document, &merged); err != nil {
			return Kubelet{}, fmt.Errorf("reading a NodeConfig: %w", err)
		}
		if err := addLabels(labels, kubelet.Flags); err != nil {
			return Kubelet{}, err
		}
		if kubelet.Config.Taints != nil {
			taints = kubelet.Config.Taints
		}
	}
	config := merged.Spec.Kubelet.Config
	return Kubelet{
		Family: awsv1.AMIFamilyAL2023, Labels: labels, Taints: taints,
		MaxPods: config.MaxPods, PodsPerCore: config.PodsPerCore,
		KubeReserved: config.KubeReserved, SystemReserved: config.SystemReserved, EvictionHard: config.EvictionHard,
		RAID0: merged.Spec.Instance.LocalStorage.Strategy == "RAID0",
	}, nil
}

func nodeConfigsIn(text string) ([][]byte, error) {
	archive, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	_, parameters, err := mime.ParseMediaType(archive.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	parts := multipart.NewReader(archive.Body, parameters["boundary"])
	var documents [][]byte
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(part.Header.Get("Content-Type"), nodeConfigType) {
			continue
		}
		document, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func addLabels(labels map[string]string, flags []string) error {
	for _, flag := range flags {
		list, found := strings.CutPrefix(flag, "--node-labels=")
		if list = strings.Trim(list, `"'`); !found || list == "" {
			continue
		}
		for label := range strings.SplitSeq(list, ",") {
			key, value, paired := strings.Cut(label, "=")
			if !paired {
				return fmt.Errorf("the node label %q is not key=value", label)
			}
			labels[key] = value
		}
	}
	return nil
}
