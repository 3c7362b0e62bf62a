package existing

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// displacedKey is a label by which a changed Deployment is found, and an annotation from which any later run or `down` can put it back.
const displacedKey = "plumbline.test/displaced-settings"

// displaced holds the variables that a spec's settings have replaced, with nil for one that was not set.
type displaced struct {
	Container string                    `json:"container"`
	Variables map[string]*corev1.EnvVar `json:"variables"`
	// Applied has the spec's values.
	Applied map[string]string `json:"applied"`
}

func containerOf(deployment *appsv1.Deployment, name string) (*corev1.Container, error) {
	containers := deployment.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &containers[i], nil
	}
	return nil, fmt.Errorf("the Deployment %s has no container %s", deployment.Name, name)
}

// setVariable keeps a variable's place, so that putting it back gives the same pod template. It removes one that is nil.
func setVariable(container *corev1.Container, name string, variable *corev1.EnvVar) {
	switch i := lastVariable(container, name); {
	case i >= 0 && variable == nil:
		container.Env = slices.Delete(container.Env, i, i+1)
	case i >= 0:
		container.Env[i] = *variable
	case variable != nil:
		container.Env = append(container.Env, *variable)
	}
}

// lastVariable finds the one that counts, as a chart's extra variables may repeat its own.
func lastVariable(container *corev1.Container, name string) int {
	for i, variable := range slices.Backward(container.Env) {
		if variable.Name == name {
			return i
		}
	}
	return -1
}

// applySettings replaces any earlier spec's settings with these. Gates add to the user's own.
func applySettings(deployment *appsv1.Deployment, containerName string, settings map[string]string) error {
	if err := undoSettings(deployment); err != nil || len(settings) == 0 {
		return err
	}
	container, err := containerOf(deployment, containerName)
	if err != nil {
		return err
	}
	before := displaced{Container: containerName, Variables: map[string]*corev1.EnvVar{}, Applied: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		flag := strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		if slices.ContainsFunc(slices.Concat(container.Command, container.Args), func(arg string) bool {
			given, _, _ := strings.Cut(arg, "=")
			return given == "--"+flag || given == "-"+flag
		}) {
			return fmt.Errorf("the Deployment passes --%s, which would override the spec's %s; set it as that environment variable instead", flag, name)
		}
		// The kubelet would expand $(NAME).
		value := strings.ReplaceAll(settings[name], "$", "$$")
		before.Variables[name] = nil
		i := lastVariable(container, name)
		if name == release.GatesSetting && (i >= 0 && container.Env[i].ValueFrom != nil || i < 0 && len(container.EnvFrom) > 0) {
			return fmt.Errorf("the Deployment may take %s from another object, so the spec's gates cannot be added to yours; give the variable its value in the Deployment", name)
		}
		if i >= 0 {
			before.Variables[name] = container.Env[i].DeepCopy()
			if name == release.GatesSetting {
				value = release.JoinGates(container.Env[i].Value, value)
			}
		}
		before.Applied[name] = value
		setVariable(container, name, &corev1.EnvVar{Name: name, Value: value})
	}
	note, err := json.Marshal(before)
	metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, displacedKey, string(note))
	metav1.SetMetaDataLabel(&deployment.ObjectMeta, displacedKey, "true")
	return err
}

// undoSettings leaves alone what the user has changed since.
func undoSettings(deployment *appsv1.Deployment) error {
	note, changed := deployment.Annotations[displacedKey]
	if !changed {
		return nil
	}
	var before displaced
	if err := json.Unmarshal([]byte(note), &before); err != nil {
		return fmt.Errorf("the annotation %s of the Deployment %s: %w", displacedKey, deployment.Name, err)
	}
	container, err := containerOf(deployment, before.Container)
	if err != nil {
		return err
	}
	for name, variable := range before.Variables {
		if i := lastVariable(container, name); i >= 0 && container.Env[i] == (corev1.EnvVar{Name: name, Value: before.Applied[name]}) {
			setVariable(container, name, variable)
		}
	}
	delete(deployment.Annotations, displacedKey)
	delete(deployment.Labels, displacedKey)
	return nil
}
