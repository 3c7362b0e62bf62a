package repository

import (
	"errors"
	"io"
	"io/fs"
	"log"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

const chartFile = "Chart.yaml"

// Chart is one that was found in a folder.
type Chart struct {
	Dir          string
	Dependencies []*chart.Dependency
}

// renderChart returns the wanted objects that a chart gives with its own values.
func (r *reader) renderChart(dir string) (objects []manifest.Object) {
	if !r.take(filepath.Join(dir, "templates")) {
		return nil
	}
	templates := templatesOf(dir)
	names := slices.Sorted(maps.Keys(templates))
	rendered, loaded, err := renderTemplates(dir, r.Kubernetes)
	if loaded != nil {
		r.input.Charts = append(r.input.Charts, Chart{dir, loaded.Metadata.Dependencies})
	}
	if err != nil {
		kinds := lo.Uniq(lo.FlatMap(names, func(name string, _ int) []string { return karpenterKinds(templates[name]) }))
		r.pass(failedAt(dir, err), lo.CoalesceSliceOrEmpty(kinds, []string{"its templates"}), "the chart cannot be rendered with its own values; pipe helm template to check")
		return nil
	}
	for _, name := range names {
		file, template := filepath.Join(dir, name), templates[name]
		kinds := karpenterKinds(template)
		// Other values would give other objects.
		for _, kind := range kinds {
			r.input.Unseen[kind] = true
		}
		if strings.HasPrefix(path.Base(name), "_") || path.Base(name) == "NOTES.txt" {
			continue
		}
		output := rendered[path.Join(loaded.Name(), name)]
		made, err := r.parseRendered(file, output, template)
		switch where, given := (manifest.Position{File: file}), karpenterKinds(output); {
		case err != nil:
			r.pass(where, kinds, "the chart's own values do not make a manifest of it; pipe helm template to check")
		case len(given) < len(kinds):
			r.pass(where, lo.Without(kinds, given...), "the chart's own values leave it out; pipe helm template to check")
		}
		objects = append(objects, made...)
	}
	for i := range objects {
		objects[i].Cluster = dir
	}
	return objects
}

// templatesOf has the text of a chart's templates, and of those of its unpacked subcharts, by their paths in it.
func templatesOf(dir string) map[string]string {
	templates := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error { // Helm's loader reports what cannot be read
		first, _, _ := strings.Cut(name, "/")
		if err != nil || entry.IsDir() && !slices.Contains([]string{".", "templates", "charts"}, first) {
			return fs.SkipDir
		}
		if file := filepath.Join(dir, name); strings.Contains("/"+name, "/templates/") && isRegular(file) {
			templates[name], _ = peek(file)
		}
		return nil
	})
	return templates
}

// renderTemplates does what helm template does, except that it leaves out the dependencies that have not been downloaded.
func renderTemplates(dir, kubernetes string) (map[string]string, *chart.Chart, error) {
	// Helm warns through the standard logger, and may quote values.
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	loaded, err := loader.LoadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	listed := *loaded
	listed.Metadata = &chart.Metadata{Name: loaded.Name(), Dependencies: lo.Map(loaded.Metadata.Dependencies, func(d *chart.Dependency, _ int) *chart.Dependency { return new(*d) })}
	capabilities := chartutil.DefaultCapabilities.Copy()
	if version, err := chartutil.ParseKubeVersion(kubernetes); err == nil {
		capabilities.KubeVersion = *version
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, chartutil.Values{}); err != nil {
		return nil, &listed, err
	}
	// A schema of values may refer to a URL, so it is skipped.
	values, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, nil, chartutil.ReleaseOptions{Name: loaded.Name(), Namespace: "default", Revision: 1, IsInstall: true}, capabilities, true)
	if err != nil {
		return nil, &listed, err
	}
	rendered, err := engine.Render(loaded, values)
	return rendered, &listed, err
}

var failedTemplate = regexp.MustCompile(`[^/ (]+/((?:charts/[^/ ]+/)*templates/[^: ]+):(\d+)`)

func failedAt(dir string, err error) manifest.Position {
	if match := failedTemplate.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[2]) // it is digits
		return manifest.Position{File: filepath.Join(dir, match[1]), Line: line}
	}
	return manifest.Position{File: filepath.Join(dir, chartFile)}
}

func (r *reader) parseRendered(name, output, template string) ([]manifest.Object, error) {
	scratch := r.scratch()
	file, loadErr := scratch.LoadFrom(name, strings.NewReader(output))
	objects, err := scratch.Parse(file)
	if err = errors.Join(loadErr, err); err != nil {
		return nil, err
	}
	lines := align(file.Content, template)
	for i, object := range objects {
		objects[i] = object.FromTemplate(template, func(line int) int { return lines[min(max(line, 1), len(lines))-1] })
	}
	return r.sort(objects)
}

// align gives each line of the output the next line of the template with the same indentation and key, or else that of the line before.
func align(output, template string) (lines []int) {
	start := func(line string) string {
		before, _, _ := strings.Cut(line, ":")
		return strings.TrimRight(before, " ")
	}
	byStart := map[string][]int{}
	for i, line := range strings.Split(template, "\n") {
		byStart[start(line)] = append(byStart[start(line)], i+1)
	}
	last := 0
	for line := range strings.SplitSeq(output, "\n") {
		if candidates := byStart[start(line)]; len(candidates) > 0 && strings.TrimSpace(line) != "" {
			// A range goes back to its beginning.
			next, _ := slices.BinarySearch(candidates, last+1)
			last = candidates[next%len(candidates)]
		}
		lines = append(lines, max(last, 1))
	}
	return lines
}
