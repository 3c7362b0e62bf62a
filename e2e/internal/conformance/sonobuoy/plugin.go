// Package sonobuoy packs plumbline as a plugin for Sonobuoy, and speaks that protocol from inside the cluster.
package sonobuoy

import (
	"path"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// Where Sonobuoy mounts a plugin's files, and where it looks for its results.
const (
	configDir  = "/tmp/sonobuoy/config"
	resultsDir = "/tmp/sonobuoy/results"
)

// RunCommand is the one that the plugin's container starts.
const RunCommand = "sonobuoy-run"

// Plugin is a run of plumbline in a pod.
type Plugin struct {
	Image string
	args  []string
	files map[string]string
}

// AddFlag passes a flag to `plumbline run`.
func (p *Plugin) AddFlag(name, value string) {
	// The kubelet would expand $(NAME).
	p.args = append(p.args, "--"+name+"="+strings.ReplaceAll(value, "$", "$$"))
}

// AddFile passes a flag that names a file with this content.
func (p *Plugin) AddFile(flag string, content []byte) {
	name := flag + ".yaml"
	p.files = lo.Assign(p.files, map[string]string{name: string(content)})
	p.AddFlag(flag, path.Join(configDir, name))
}

// Definition returns the file that `sonobuoy run --plugin` takes.
func (p *Plugin) Definition() ([]byte, error) {
	type config struct {
		Driver       string   `json:"driver"`
		PluginName   string   `json:"plugin-name"`
		Description  string   `json:"description"`
		ResultFormat string   `json:"result-format"`
		ResultFiles  []string `json:"result-files"`
	}
	return yaml.Marshal(struct {
		Config config            `json:"sonobuoy-config"`
		Files  map[string]string `json:"config-map,omitempty"`
		Spec   corev1.Container  `json:"spec"`
	}{
		config{"Job", "plumbline", "Karpenter conformance", "junit", []string{specsFile, verdictFile}},
		p.files,
		corev1.Container{
			Name: "plugin", Image: p.Image, Command: []string{program, RunCommand}, Args: p.args,
			VolumeMounts: []corev1.VolumeMount{{Name: "results", MountPath: resultsDir}},
		},
	})
}
