package repository

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// kustomization is one folder's, with all that it names read from the disk. Kustomize itself sees only a copy in memory.
type kustomization struct {
	file string
	// written has nothing in it that names a file or a URL.
	written           types.Kustomization
	resources         []manifest.Object
	bases, components []*kustomization
	patches           []patch
	transformers      []manifest.Object
	configurations    []manifest.Object
	// generatorFiles is by the name that written has for each.
	generatorFiles map[string][]byte

	// used says that another names it, and rendered that it has been rendered as a root.
	used, rendered bool
	// unfetched are the remote bases, charts and plugins that it names.
	unfetched []manifest.Position
	// faults would stop kustomize. If invalid, it is not a kustomization at all.
	faults  []*manifest.Error
	invalid bool
	// lacksFile says that one of its files cannot be read, which has been reported.
	lacksFile bool
}

// patch is one merge patch, or one list of JSON operations.
type patch struct {
	manifest.Object
	target  *types.Selector
	options *types.PatchArgs
}

// resource is a file that kustomizations name.
type resource struct {
	objects []manifest.Object
	err     error
}

var (
	remote    = regexp.MustCompile(`(?i)://|^git::|^[^/]*@|^(github\.com|gitlab\.com|bitbucket\.org)[:/]`)
	otherKind = regexp.MustCompile(`(?m)^apiVersion:\s*["']?kustomize\.toolkit\.fluxcd\.io/`)
)

// isKustomization is false for Flux's object of that kind, which is often kept under the same name.
func isKustomization(name string) bool {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name)) || !isRegular(name) {
		return false
	}
	content, _ := peek(name) // open reports one that cannot be read
	return !otherKind.MatchString(content)
}

// open returns nil for a folder that has no kustomization.
func (r *reader) open(dir string, parents []*kustomization) *kustomization {
	if known := r.kustomizations[realPath(dir)]; known != nil {
		return known
	}
	i := slices.IndexFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return isKustomization(filepath.Join(dir, name)) })
	if i < 0 {
		return nil
	}
	k := &kustomization{file: filepath.Join(dir, konfig.RecognizedKustomizationFileNames()[i]), generatorFiles: map[string][]byte{}}
	r.kustomizations[realPath(dir)] = k
	document, err := manifest.ReadPlain(k.file, r.Values)
	var given types.Kustomization
	if err == nil && json.Unmarshal(document.JSON(), &given) != nil {
		err = &manifest.Error{Position: document.Position, Cause: errors.New("a field of this kustomization has the wrong type")}
	}
	if located, failed := errors.AsType[*manifest.Error](err); failed {
		k.faults, k.invalid = append(k.faults, located), true
		return k
	}
	o := opener{r, k, document, append(parents, k)}
	o.readResources("resources", &k.bases)
	o.readResources("bases", &k.bases)
	o.readResources("components", &k.components)
	o.readPatches(given)
	o.readPlugins()
	o.keep(given)
	return k
}

// opener reads what one kustomization names.
type opener struct {
	*reader
	k        *kustomization
	document manifest.Object
	// chain has those that are being opened.
	chain []*kustomization
}

func (o opener) fault(entry manifest.Object, format string, args ...any) {
	o.k.faults = append(o.k.faults, &manifest.Error{Position: entry.Field("").Position, Cause: fmt.Errorf(format, args...)})
}

// locate is empty for an entry that is remote or missing.
func (o opener) locate(entry manifest.Object) string {
	path := filepath.Join(filepath.Dir(o.k.file), entry.Text(""))
	switch info, err := os.Stat(path); {
	case remote.MatchString(entry.Text("")):
		o.k.unfetched = append(o.k.unfetched, entry.Field("").Position)
	case err != nil || entry.Text("") == "" || !info.IsDir() && !info.Mode().IsRegular():
		o.fault(entry, "kustomize cannot build this, as there is no file %s", path)
	default:
		o.take(path)
		return path
	}
	return ""
}

func (o opener) readResources(field string, folders *[]*kustomization) {
	for _, entry := range o.document.At(field).Parts() {
		path := o.locate(entry)
		if path == "" {
			continue
		}
		if isRegular(path) {
			o.k.resources = append(o.k.resources, o.readResource(path)...)
			continue
		}
		switch inner := o.open(path, o.chain); {
		case inner == nil:
			// Flux generates one for such a folder, whose files are then checked by themselves.
			o.k.lacksFile = true
		case slices.Contains(o.chain, inner):
			o.fault(entry, "kustomize cannot build this, as %s includes it in turn", path)
		default:
			inner.used, *folders = true, append(*folders, inner)
		}
	}
}

func (o opener) readResource(path string) []manifest.Object {
	read, known := o.resources[realPath(path)]
	if !known {
		if read.objects, read.err = o.parse(path); read.err == nil {
			_, _, read.err = o.kept.Sort(read.objects)
		}
		if o.resources[realPath(path)] = read; read.err != nil {
			content, _ := peek(path) // the error is the same
			o.unreadable(path, content, read.err)
		}
	}
	if read.err != nil {
		o.k.lacksFile = true
		return nil
	}
	return slices.DeleteFunc(slices.Clone(read.objects), func(object manifest.Object) bool { return object.Kind.Empty() || object.Kind == manifest.RuleFile })
}

// documents returns those of an entry that names a file, or holds them itself.
func (o opener) documents(entry manifest.Object, inline bool) []manifest.Object {
	var documents []manifest.Object
	var err error
	if inline {
		documents, err = entry.Embedded()
	} else if path := o.locate(entry); path != "" {
		scratch := o.scratch()
		var file manifest.File
		if file, err = scratch.Load(path); err == nil {
			documents, err = scratch.Documents(file)
		}
	}
	if located, failed := errors.AsType[*manifest.Error](err); failed && inline {
		o.fault(entry, "%w", located.Cause)
	} else if failed {
		o.k.faults = append(o.k.faults, located)
	}
	return documents
}

func (o opener) readPatches(given types.Kustomization) {
	for _, entry := range o.document.At("patchesStrategicMerge").Parts() {
		for _, document := range o.documents(entry, strings.Contains(entry.Text(""), "kind:")) {
			o.k.patches = append(o.k.patches, patch{Object: document})
		}
	}
	for i, written := range slices.Concat(given.Patches, given.PatchesJson6902) { //nolint:staticcheck // repositories still have the old field
		entry := o.document.At(fmt.Sprintf("patches[%d]", i))
		if i >= len(given.Patches) {
			entry = o.document.At(fmt.Sprintf("patchesJson6902[%d]", i-len(given.Patches)))
		}
		source := entry.At("path")
		if written.Path == "" {
			source = entry.At("patch")
		}
		for _, document := range o.documents(source, written.Path == "") {
			o.k.patches = append(o.k.patches, patch{document, written.Target, written.Options})
		}
	}
}

// namesFile is true of a built-in transformer that would have kustomize load a file or a URL.
var namesFile = regexp.MustCompile(`(?i)"(path|paths|targetFilePath)":`)

func (o opener) readPlugins() {
	for _, field := range []string{"helmCharts", "helmChartInflationGenerator", "generators"} {
		for _, entry := range o.document.At(field).Parts() {
			o.k.unfetched = append(o.k.unfetched, entry.Field("").Position)
		}
	}
	for _, entry := range o.document.At("transformers").Parts() {
		if !strings.Contains(entry.Text(""), "kind:") && !isRegular(filepath.Join(filepath.Dir(o.k.file), entry.Text(""))) {
			o.k.unfetched = append(o.k.unfetched, entry.Field("").Position)
			continue
		}
		for _, document := range o.documents(entry, strings.Contains(entry.Text(""), "kind:")) {
			// The paths in these are those of fields.
			bare := document.Without("fieldSpecs").Without("patch")
			if document.Text("apiVersion") != "builtin" || !strings.HasSuffix(document.Text("kind"), "Transformer") || namesFile.Match(bare.JSON()) {
				o.k.unfetched = append(o.k.unfetched, entry.Field("").Position)
			} else {
				o.k.transformers = append(o.k.transformers, document)
			}
		}
	}
	for _, entry := range o.document.At("configurations").Parts() {
		o.k.configurations = append(o.k.configurations, o.documents(entry, false)...)
	}
}

// keep copies the fields that name no file, in the forms about which kustomize prints no warning.
func (o opener) keep(given types.Kustomization) {
	kept := types.Kustomization{
		NamePrefix: given.NamePrefix, NameSuffix: given.NameSuffix, Namespace: given.Namespace, Labels: given.Labels, CommonAnnotations: given.CommonAnnotations,
		Images: given.Images, Replicas: given.Replicas, GeneratorOptions: given.GeneratorOptions,
	}
	kept.Kind = given.Kind
	if common := given.CommonLabels; len(common) > 0 { //nolint:staticcheck // repositories still have the old field
		kept.Labels = append(kept.Labels, types.Label{Pairs: common, IncludeSelectors: true})
	}
	for i, replacement := range given.Replacements {
		if replacement.Path == "" {
			kept.Replacements = append(kept.Replacements, replacement)
			continue
		}
		for _, document := range o.documents(o.document.At(fmt.Sprintf("replacements[%d].path", i)), false) {
			var several []types.Replacement
			if json.Unmarshal(document.JSON(), &several) != nil {
				several = make([]types.Replacement, 1)
				_ = json.Unmarshal(document.JSON(), &several[0]) // kustomize refuses one that stays empty
			}
			for _, one := range several {
				kept.Replacements = append(kept.Replacements, types.ReplacementField{Replacement: one})
			}
		}
	}
	// A Secret is made empty, so that its sources are never read.
	for _, secret := range given.SecretGenerator {
		secret.KvPairSources = types.KvPairSources{}
		kept.SecretGenerator = append(kept.SecretGenerator, secret)
	}
	for _, configMap := range given.ConfigMapGenerator {
		configMap.KvPairSources = o.copySources(configMap.KvPairSources)
		kept.ConfigMapGenerator = append(kept.ConfigMapGenerator, configMap)
	}
	o.k.written = kept
}

// copySources leaves out a file that is missing or outside the folder, as only a replacement could need it.
func (o opener) copySources(given types.KvPairSources) types.KvPairSources {
	copied := types.KvPairSources{LiteralSources: given.LiteralSources}
	dir := realPath(filepath.Dir(o.k.file))
	add := func(name string) string {
		path := realPath(filepath.Join(dir, name))
		if !strings.HasPrefix(path, dir+string(filepath.Separator)) || !isRegular(path) {
			return ""
		}
		content, err := peek(path)
		if err != nil {
			return ""
		}
		name = fmt.Sprint("source", len(o.k.generatorFiles))
		o.k.generatorFiles[name] = []byte(content)
		return name
	}
	for _, name := range append(slices.Clone(given.EnvSources), given.EnvSource) {
		if name = add(name); name != "" {
			copied.EnvSources = append(copied.EnvSources, name)
		}
	}
	for _, source := range given.FileSources {
		key, name, keyed := strings.Cut(source, "=")
		if !keyed {
			key, name = filepath.Base(source), source
		}
		if name = add(name); name != "" {
			copied.FileSources = append(copied.FileSources, key+"="+name)
		}
	}
	return copied
}
