package repository

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

const (
	// sourceAnnotation numbers a resource. Kustomize keeps an annotation with this prefix through any patch.
	sourceAnnotation = "internal.config.kubernetes.io/plumbline-source"
	// batchSize bounds the resources of one build, whose time grows with their square.
	batchSize = 50
)

// overlay is a kustomization that no other names, with all those below it.
type overlay struct {
	// all has each once, those that apply first before the others.
	all     []*kustomization
	sources []manifest.Object
	names   []string
	// first is where each one's resources begin among the sources.
	first map[*kustomization]int
	// lenient has a patch that finds no resource do nothing, since that may be one that is left out.
	lenient bool
	batches int
}

func (o *overlay) add(k *kustomization) {
	if _, seen := o.first[k]; seen {
		return
	}
	o.first[k], o.sources = len(o.sources), append(o.sources, k.resources...)
	o.names = append(o.names, lo.Map(k.resources, func(resource manifest.Object, _ int) string { return resource.Name() })...)
	for _, inner := range slices.Concat(k.bases, k.components) {
		o.add(inner)
	}
	o.all = append(o.all, k)
}

// renderRoot returns the wanted objects of a kustomization, unless another names it.
func (r *reader) renderRoot(dir string) []manifest.Object {
	root := r.open(dir, nil)
	if root.used || root.rendered {
		return nil
	}
	root.rendered = true
	o := &overlay{first: map[*kustomization]int{}, batches: 1}
	o.add(root)
	kinds := o.karpenterKinds()
	whole := r.reportGaps(o, kinds)
	r.input.Incomplete[filepath.Clean(dir)] = !whole
	if len(o.sources) == 0 {
		return nil
	}
	// A replacement may take its value from any resource.
	if len(o.sources) > 2*batchSize && !slices.ContainsFunc(o.all, func(k *kustomization) bool { return len(k.written.Replacements)+len(k.transformers) > 0 }) {
		o.batches = len(o.sources) / batchSize
	}
	// A component's patches are for resources that an overlay will bring.
	o.lenient = !whole || o.batches > 1 || root.written.Kind == types.ComponentKind
	objects, err := o.render(r.scratch())
	if err == nil {
		objects, err = r.sort(objects)
	}
	switch where := (manifest.Position{File: root.file}); {
	case err != nil && len(kinds) > 0 && whole && root.written.Kind != types.ComponentKind:
		r.input.Broken = append(r.input.Broken, &manifest.Error{Position: where, Cause: err})
		fallthrough
	case err != nil:
		r.pass(where, lo.CoalesceSliceOrEmpty(kinds, []string{"its resources"}), err.Error())
	}
	for i := range objects {
		objects[i].Cluster, objects[i].Partial = filepath.Clean(dir), !whole || root.written.Kind == types.ComponentKind
	}
	return objects
}

func (o *overlay) karpenterKinds() []string {
	objects := slices.Clone(o.sources)
	for _, k := range o.all {
		objects = append(objects, lo.Map(k.patches, func(p patch, _ int) manifest.Object { return p.Object })...)
	}
	return lo.Uniq(lo.FilterMap(objects, func(object manifest.Object, _ int) (string, bool) {
		return object.Text("kind"), karpenterAPI.MatchString(object.Text("apiVersion"))
	}))
}

// reportGaps says what an overlay names and cannot have, and returns whether it has all.
func (r *reader) reportGaps(o *overlay, kinds []string) (whole bool) {
	whole = true
	for _, k := range o.all {
		whole = whole && len(k.unfetched)+len(k.faults) == 0 && !k.lacksFile
		for _, where := range k.unfetched {
			r.pass(where, []string{"what this names"}, "a remote base, a chart or a plugin is neither fetched nor run")
		}
		for _, fault := range k.faults {
			if len(kinds) == 0 && !k.invalid || errors.Is(fault, manifest.ErrUnrendered) {
				r.pass(fault.Position, lo.CoalesceSliceOrEmpty(kinds, []string{"what this names"}), fault.Cause.Error())
			} else if !slices.Contains(r.input.Broken, fault) {
				r.input.Broken = append(r.input.Broken, fault)
			}
		}
	}
	return whole
}

func (o *overlay) render(parser *manifest.Reader) (objects []manifest.Object, _ error) {
	if !slices.ContainsFunc(o.all, (*kustomization).changesResources) {
		return lo.Map(o.sources, func(source manifest.Object, _ int) manifest.Object { return source.Copy() }), nil
	}
	inBatch := make([]int, len(o.sources))
	for i, source := range o.sources {
		// An autoscaler must meet its target, for kustomize to rename the reference.
		name := lo.CoalesceOrEmpty(source.Text("spec.scaleTargetRef.name"), source.Name())
		inBatch[i] = int(crc32.ChecksumIEEE([]byte(name)) % uint32(o.batches))
	}
	patches := o.patchesByKind()
	for batch := range o.batches {
		files, err := o.files(func(source int) bool { return inBatch[source] == batch })
		if err != nil {
			return nil, whyNotBuilt(err)
		}
		built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/root")
		if err != nil {
			return nil, whyNotBuilt(err)
		}
		for _, resource := range built.Resources() {
			source, err := strconv.Atoi(resource.GetAnnotations()[sourceAnnotation])
			if err != nil || source < 0 || source >= len(o.sources) {
				continue // it was generated
			}
			content, err := []byte(nil), resource.PipeE(kyaml.ClearAnnotation(sourceAnnotation))
			if err == nil {
				content, err = resource.MarshalJSON()
			}
			if err != nil {
				return nil, whyNotBuilt(err)
			}
			parsed, err := parser.Parse(manifest.File{Content: string(content)})
			if err != nil || len(parsed) != 1 {
				return nil, errors.New("a patch leaves a resource without its apiVersion or kind")
			}
			base := o.sources[source]
			objects = append(objects, parsed[0].Traced(base, patchesFor(slices.Concat(patches[base.Kind.Kind], patches[""]), base, parsed[0])))
		}
	}
	return objects, nil
}

func (k *kustomization) changesResources() bool {
	w := k.written
	return w.NamePrefix+w.NameSuffix+w.Namespace != "" ||
		len(k.patches)+len(k.transformers)+len(w.Labels)+len(w.CommonAnnotations)+len(w.Images)+len(w.Replicas)+len(w.Replacements) > 0
}

// whyNotBuilt does not pass kustomize's error on, which may quote a Secret's patch.
func whyNotBuilt(err error) error {
	for _, known := range [][2]string{
		{"no resource matches", "a patch names no resource that it has"}, {"failed to find unique target", "a patch names no resource that it has"},
		{"already registered", "it has one resource twice"}, {"ID conflict", "it has one resource twice"}, {"operation does not apply", "a JSON patch has a path that the resource lacks"},
		{"nonexistent key", "a JSON patch has a path that the resource lacks"},
		{"nothing selected", "a replacement has no source"}, {"unable to find", "a replacement names a field that is missing"},
	} {
		if strings.Contains(err.Error(), known[0]) {
			return fmt.Errorf("kustomize cannot build this, as %s", known[1])
		}
	}
	return errors.New("kustomize cannot build this; kustomize build says why")
}

// files lays the overlay out in memory under names of our own, so that kustomize can reach neither the disk nor a network.
func (o *overlay) files(included func(source int) bool) (filesys.FileSystem, error) {
	files := filesys.MakeFsInMemory()
	folders := map[*kustomization]string{}
	for i, k := range o.all {
		folders[k] = fmt.Sprint("k", i)
	}
	// names says of each resource whether it is included.
	names := map[string]bool{}
	for i, name := range o.names {
		names[name] = names[name] || included(i)
	}
	var errs []error
	write := func(folder, name string, content []byte) string {
		errs = append(errs, files.WriteFile("/"+folder+"/"+name, content))
		return name
	}
	relative := func(k *kustomization, _ int) string { return "../" + folders[k] }
	for _, k := range o.all {
		written, folder := k.written, folders[k]
		written.Resources, written.Components = lo.Map(k.bases, relative), lo.Map(k.components, relative)
		for i, resource := range k.resources {
			if number := o.first[k] + i; included(number) {
				content, err := numbered(resource, number)
				written.Resources, errs = append(written.Resources, write(folder, fmt.Sprint("resource", i), content)), append(errs, err)
			}
		}
		for _, p := range k.patches {
			target := p.target
			if target == nil && o.lenient {
				target = &types.Selector{ResId: resid.ResId{Gvk: resid.Gvk{Kind: p.Text("kind")}, Name: regexp.QuoteMeta(p.Name())}}
			}
			if inBatch, known := names[p.Name()]; p.target != nil || inBatch || !known {
				written.Patches = append(written.Patches, types.Patch{Patch: string(p.JSON()), Target: target, Options: p.options})
			}
		}
		if o.lenient {
			written.Replicas = lo.Filter(written.Replicas, func(r types.Replica, _ int) bool { return names[r.Name] })
			written.ConfigMapGenerator, written.SecretGenerator = lo.Filter(written.ConfigMapGenerator, func(g types.ConfigMapArgs, _ int) bool { return g.Behavior == "" }), nil
		}
		for i, document := range k.transformers {
			written.Transformers = append(written.Transformers, write(folder, fmt.Sprint("transformer", i), document.JSON()))
		}
		for i, document := range k.configurations {
			written.Configurations = append(written.Configurations, write(folder, fmt.Sprint("configuration", i), document.JSON()))
		}
		for name, content := range k.generatorFiles {
			write(folder, name, content)
		}
		// Kustomize refuses one that is empty.
		written.Resources = append(written.Resources, write(folder, "none", nil))
		content, err := json.Marshal(written)
		write(folder, "kustomization.yaml", content)
		errs = append(errs, err)
	}
	root := o.all[len(o.all)-1]
	write("root", "kustomization.yaml", fmt.Appendf(nil, "%s: [%s]", lo.Ternary(root.written.Kind == types.ComponentKind, "components", "resources"), relative(root, 0)))
	return files, errors.Join(errs...)
}

func numbered(resource manifest.Object, number int) ([]byte, error) {
	node, err := kyaml.Parse(string(resource.JSON()))
	if err != nil {
		return nil, err
	}
	// The items of a server's list have no kind of their own.
	node.SetApiVersion(resource.Kind.GroupVersion().String())
	node.SetKind(resource.Kind.Kind)
	if err := node.PipeE(kyaml.SetAnnotation(sourceAnnotation, strconv.Itoa(number))); err != nil {
		return nil, err
	}
	return node.MarshalJSON()
}

// patchesByKind has each operation of a JSON patch as a patch of its own. Those for any kind are under "".
func (o *overlay) patchesByKind() map[string][]patch {
	byKind := map[string][]patch{}
	for _, k := range o.all {
		for _, p := range k.patches {
			kind := p.Text("kind")
			if p.target != nil {
				kind = p.target.Kind
			}
			if !p.Has("[0].op") {
				byKind[kind] = append(byKind[kind], p)
				continue
			}
			for _, operation := range p.Parts() {
				byKind[kind] = append(byKind[kind], patch{Object: operation.At("value").Under(operation.Text("path")), target: p.target})
			}
		}
	}
	return byKind
}

// patchesFor returns those that may have changed a resource. One too many does no harm, as a field is traced by its value.
func patchesFor(patches []patch, base, rendered manifest.Object) (found []manifest.Object) {
	for _, p := range patches {
		name := p.Name()
		if p.target != nil {
			name = p.target.Name
		}
		if name == "" || name == base.Name() || strings.Contains(rendered.Name(), name) || name != regexp.QuoteMeta(name) {
			found = append(found, p.Object)
		}
	}
	return found
}
