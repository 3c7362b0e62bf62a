package check

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
)

// settings are what one installation configures Karpenter with.
type settings struct {
	// layers are values of the chart, of which the later wins.
	layers []manifest.Object
	// env is the controller's list of variables, if it is installed without the chart.
	env manifest.Object
	// partial says that more values come from a place that was not read.
	partial bool
}

// valuesKind is given to a file of values, which names none itself.
var valuesKind = schema.GroupVersionKind{Kind: "Values"}

// isKarpenterChart goes by the last part of a chart's name or URL. The CRDs have a chart of their own, and other providers theirs.
func isKarpenterChart(name, repository string) bool {
	return filepath.Base(name) == "karpenter" && !strings.HasPrefix(name, ".") && !strings.Contains(name+repository, "mcr.microsoft.com")
}

// installedBy returns the parts of a Flux HelmRelease or an Argo Application that hold values for Karpenter's chart.
func installedBy(o manifest.Object) (installs []manifest.Object) {
	switch o.Kind.GroupKind() {
	case schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}:
		source := o.Text("spec.chart.spec.sourceRef.kind")
		if source != "GitRepository" && isKarpenterChart(cmp.Or(o.Text("spec.chart.spec.chart"), strings.TrimSuffix(strings.TrimSuffix(o.Text("spec.chartRef.name"), "-oci"), "-chart")), "") {
			return []manifest.Object{o.At("spec")}
		}
	case schema.GroupKind{Group: "argoproj.io", Kind: "Application"}, schema.GroupKind{Group: "argoproj.io", Kind: "ApplicationSet"}:
		spec := o.At(lo.Ternary(o.Kind.Kind == "Application", "spec", "spec.template.spec"))
		sources := []manifest.Object{spec.At("source")}
		for _, source := range spec.At("sources").Parts() {
			sources = append(sources, source)
		}
		for _, source := range sources {
			url := source.Text("repoURL")
			if isKarpenterChart(cmp.Or(source.Text("chart"), lo.Ternary(strings.HasPrefix(url, "oci://"), url, "")), url) {
				installs = append(installs, source.At("helm"))
			}
		}
	}
	return installs
}

// settingsOf is nil for an object that does not install Karpenter.
func settingsOf(o manifest.Object) *settings {
	if o.Kind.Kind == "Deployment" {
		for _, container := range o.At("spec.template.spec.containers").Parts() {
			if _, isKarpenter := variableIn(container.At("env"), "KARPENTER_SERVICE"); isKarpenter {
				return &settings{env: container.At("env"), partial: container.Has("envFrom") || container.Has("args") || o.Partial}
			}
		}
	}
	installs := installedBy(o)
	if len(installs) == 0 {
		return nil
	}
	install := installs[0]
	s := &settings{partial: slices.ContainsFunc([]string{"valuesFrom", "valueFiles", "fileParameters", "chart.spec.valuesFiles", "postRenderers"}, install.Has)}
	// Argo takes the object in place of the string.
	values := install.At(lo.Ternary(install.Has("valuesObject"), "valuesObject", "values"))
	if values.Text("") == "" {
		s.layers = append(s.layers, values)
	} else if documents, err := values.Embedded(); err == nil {
		s.layers = documents
	} else {
		s.partial = true
	}
	for _, parameter := range install.At("parameters").Parts() {
		if name := parameter.Text("name"); !strings.Contains(name, "[") {
			s.layers = append(s.layers, parameter.At("value").Under("/"+strings.NewReplacer(`\.`, ".", ".", "/", "/", "~1").Replace(name)))
		} else if strings.HasPrefix(name, "controller.env") {
			s.partial = true
		}
	}
	return s
}

func valuesSubject(values manifest.Object, partial bool) *subject {
	values.Kind = valuesKind
	return &subject{Object: values, settings: &settings{layers: []manifest.Object{values}, partial: partial}}
}

// readValues takes an umbrella chart's values too.
func readValues(paths []string, placeholders map[string]string) (subjects []*subject, _ error) {
	for _, path := range paths {
		values, err := manifest.ReadPlain(path, placeholders)
		if err != nil {
			return nil, err
		}
		if values.Has("kind") {
			return nil, fmt.Errorf("%s: this is a Kubernetes object, and not a chart's values; give it with -f", values.Position)
		}
		subjects = append(subjects, valuesSubject(values.At(lo.Ternary(values.Field("karpenter").Len > 0, "karpenter", "")), false))
	}
	return subjects, nil
}

// umbrellaValues has the values that charts pass to Karpenter's as their dependency. Whoever installs such a chart may add more.
func umbrellaValues(charts []repository.Chart, placeholders map[string]string) (subjects []*subject) {
	for _, chart := range charts {
		for _, dependency := range chart.Dependencies {
			if !isKarpenterChart(dependency.Name, dependency.Repository) || !strings.HasPrefix(dependency.Repository, "oci://") {
				continue
			}
			if values, err := manifest.ReadPlain(filepath.Join(chart.Dir, "values.yaml"), placeholders); err == nil {
				values.Cluster = chart.Dir
				subjects = append(subjects, valuesSubject(values.At(cmp.Or(dependency.Alias, dependency.Name)), true))
			}
		}
	}
	return subjects
}

// settingsIn merges files of values. It is nil for none.
func settingsIn(files []*subject) *settings {
	if len(files) == 0 {
		return nil
	}
	return &settings{layers: lo.FlatMap(files, func(s *subject, _ int) []manifest.Object { return s.settings.layers })}
}

func variableIn(env manifest.Object, name string) (value manifest.Object, found bool) {
	for _, entry := range env.Parts() {
		if entry.Text("name") == name {
			value, found = entry.At("value"), true
		}
	}
	return value, found
}

// value is the last that the layers have at a path.
func (s *settings) value(path string) (manifest.Object, bool) {
	layer, _, found := lo.FindLastIndexOf(s.layers, func(layer manifest.Object) bool { return layer.Has(path) })
	if !found {
		return layer, false
	}
	return layer.At(path), true
}

// variable is one that is set by name. The chart puts those after its own, so they win.
func (s *settings) variable(name string) (manifest.Object, bool) {
	env, found := s.value("controller.env")
	if len(s.layers) == 0 {
		env, found = s.env, s.env.File != ""
	}
	if !found {
		return env, false
	}
	return variableIn(env, name)
}
