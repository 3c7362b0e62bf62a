package repository

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

var (
	manifestExtensions = []string{".yaml", ".yml", ".json"}
	// sourceExtensions are those of files from which other tools make manifests.
	sourceExtensions = []string{
		".tf", ".tftpl", ".tofu", ".hcl", ".tpl", ".tmpl", ".template", ".gotmpl", ".j2", ".jinja", ".jinja2", ".erb", ".envsubst",
		".jsonnet", ".libsonnet", ".cue", ".pkl", ".k", ".nix", ".bicep", ".ts", ".js", ".py", ".go", ".sh", ".bash", ".ps1",
	}

	karpenterAPI  = regexp.MustCompile(`karpenter\.(sh|k8s\.aws|azure\.com)/v\d`)
	karpenterKind = regexp.MustCompile(`\b[kK]ind\\?["']?\s*[:=]\s*\\?["']?(NodePool|EC2NodeClass|AKSNodeClass|NodeOverlay|Provisioner|AWSNodeTemplate)\b`)
	// header is the start of an object of Kubernetes's or Karpenter's.
	header = regexp.MustCompile(`(?m)^(?:\{?\s{0,4}"apiVersion"|\{?apiVersion)\s*:[\s\x{A0}]*["']?(?:v1|(?:apps|batch|policy|autoscaling|(?:networking|storage|scheduling|resource|node|rbac\.authorization)\.k8s\.io|karpenter\.[a-z0-9.]+)/v\w+)(?:["'\s,]|$)`)
	// templateSyntax is what Go, Jinja, ERB, Terraform and ytt put around their code, and a placeholder that stands for whole lines.
	templateSyntax = regexp.MustCompile(`(?m)^[^#\n]*(\{\{|\{%|%\{|<%|\$\{[^}\n]*[^\w.}\n:=-])|^\s*(#@|(- )?\$\{?\w[\w.]*\}?\s*$)`)
	patchComment   = regexp.MustCompile(`(?im)^#.*\bpatch`)
	patchName      = regexp.MustCompile(`(?i)(^|[^a-z])patch`)
)

func isManifest(name string) bool {
	return slices.Contains(manifestExtensions, strings.ToLower(filepath.Ext(name)))
}

func mayHoldObjects(name string) bool {
	extension := filepath.Ext(name)
	return isManifest(name) || isManifest(strings.TrimSuffix(name, extension)) || slices.Contains(sourceExtensions, strings.ToLower(extension)) ||
		filepath.Base(name) == "Kustomization"
}

// karpenterKinds returns those that some text defines objects of, in whatever language.
func karpenterKinds(content string) []string {
	if !strings.Contains(content, "karpenter.") || !karpenterAPI.MatchString(content) {
		return nil
	}
	return lo.Uniq(lo.Map(karpenterKind.FindAllStringSubmatch(content, -1), func(match []string, _ int) string { return match[1] }))
}

// peek returns as much of a file as is text, up to a size that is enough to tell what it is.
func peek(name string) (string, error) {
	const enough = 8 << 20
	opened, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	content, err := io.ReadAll(io.LimitReader(text.Decode(opened), enough))
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return "", err
	}
	// What is not text is refused later, if it matters. UTF-16 without its mark is then still recognised.
	if err != nil {
		_, _ = opened.Seek(0, io.SeekStart) // it is a regular file
		content, _ = io.ReadAll(io.LimitReader(opened, enough))
	}
	return strings.NewReplacer("\x00", "", "\r\n", "\n", "\r", "\n").Replace(string(content)), nil
}

// readFile returns the wanted objects of a file that is in no overlay or chart.
func (r *reader) readFile(name string) []manifest.Object {
	content, err := peek(name)
	switch {
	case err != nil && isManifest(name):
		r.input.Broken = append(r.input.Broken, &manifest.Error{Position: manifest.Position{File: name}, Cause: errors.Unwrap(err)})
		return nil
	case !isManifest(name):
		if kinds := karpenterKinds(content); len(kinds) > 0 {
			r.pass(manifest.Position{File: name}, kinds, "another tool makes manifests from this file; pipe its output to check")
		}
		return nil
	case !strings.Contains(content, "kind") && !strings.Contains(content, "apiVersion") && !strings.Contains(content, "karpenter_") && !strings.Contains(content, "rules"):
		r.skip(name, "not a manifest")
		return nil
	}
	objects, err := r.parse(name)
	if err == nil {
		objects, err = r.sort(objects)
	}
	if err != nil {
		r.unreadable(name, content, err)
		return nil
	}
	mayBePatch := patchName.MatchString(name) || patchComment.MatchString(content) || r.kustomizations[realPath(filepath.Dir(name))] != nil
	for i, object := range objects {
		// Spark, Airflow and Jenkins keep pod templates as Pods.
		objects[i].Partial = mayBePatch || object.Kind.Kind == "Pod"
	}
	r.passEmbedded(name, content, objects)
	return objects
}

// passEmbedded names the objects that lie inside others, as in a Crossplane composition, an Ansible task or a chart's values.
func (r *reader) passEmbedded(name, content string, objects []manifest.Object) {
	if !slices.ContainsFunc(objects, func(o manifest.Object) bool {
		return strings.Contains(o.Kind.Group, "karpenter") || o.Kind.Kind == "CustomResourceDefinition"
	}) {
		if kinds := karpenterKinds(content); len(kinds) > 0 {
			r.pass(manifest.Position{File: name}, kinds, "it is inside another document, or has no schema here")
		}
	}
}

func (r *reader) parse(name string) ([]manifest.Object, error) {
	scratch := r.scratch()
	file, err := scratch.Load(name)
	if err != nil {
		return nil, err
	}
	return scratch.Parse(file)
}

// unreadable decides what a file was meant to be.
func (r *reader) unreadable(name, content string, err error) {
	located, _ := errors.AsType[*manifest.Error](err) // all of a reader's are
	kinds := karpenterKinds(content)
	switch {
	case errors.Is(err, manifest.ErrUnrendered) || hasTemplateNear(content, located.Line):
		r.pass(manifest.Position{File: name}, kinds, "it is a template; render it, and pipe the result to check")
	case header.MatchString(content) || karpenterKind.MatchString(content) && strings.Contains(content, "nodeClassRef"):
		r.input.Broken = append(r.input.Broken, located)
		for _, kind := range kinds {
			r.input.Unseen[kind] = true
		}
	default:
		r.pass(manifest.Position{File: name}, kinds, "not a manifest that can be read")
	}
}

// hasTemplateNear looks only around an error, since a manifest may hold other programs' templates as text.
func hasTemplateNear(content string, line int) bool {
	const around = 2
	lines := strings.Split(content, "\n")
	return templateSyntax.MatchString(strings.Join(lines[min(max(line-1-around, 0), len(lines)):min(line+around, len(lines))], "\n"))
}

// separateEnvironments gives folders that define the same object a cluster each, as envs/dev and envs/prod do.
func separateEnvironments(objects []manifest.Object) {
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	first, separate := map[identity]string{}, map[string]bool{}
	for _, object := range objects {
		id, dir := identity{object.Kind.GroupKind(), object.Namespace(), object.Name()}, filepath.Dir(object.File)
		other, seen := first[id]
		if !seen {
			first[id] = dir
		} else if id.name != "" && object.Has("spec") {
			separate[branch(dir, other)], separate[branch(other, dir)] = true, true
		}
	}
	for i, object := range objects {
		for dir := filepath.Dir(object.File); objects[i].Cluster == "" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if separate[dir] {
				objects[i].Cluster = dir
			}
		}
	}
}

// branch returns the outermost folder that has dir in it and not the other. It is empty if there is none.
func branch(dir, other string) (outermost string) {
	const separator = string(filepath.Separator)
	for ; dir != filepath.Dir(dir) && !strings.HasPrefix(other+separator, dir+separator); dir = filepath.Dir(dir) {
		outermost = dir
	}
	return outermost
}
