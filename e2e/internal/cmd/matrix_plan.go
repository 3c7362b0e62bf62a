package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/matrix"
	"github.com/plumbline/plumbline/e2e/internal/runner"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// nearest stands for [release.NearestKubernetes].
const nearest = "nearest"

// sharedFlags are those of run that every cell gets as they are.
var sharedFlags = []string{"prebuilt", "parallel", "repeat"}

type matrixFlags struct {
	gate
	set                            *pflag.FlagSet
	file, shard, artifacts, format string
	nodeImage                      string
	fresh, list                    bool
}

// flagOf names the flag, of matrix and of run, for a field of the file.
func flagOf(field string) string {
	return lo.Ternary(field == matrix.FieldUpgradeFrom, "upgrade-from", field)
}

func (f *matrixFlags) declare(flags *pflag.FlagSet) {
	f.set = flags
	flags.String("karpenter", "", "Karpenter `versions` or paths of checkouts, joined by commas (default: "+knownVersions()+")")
	flags.String("kubernetes", nearest, "Kubernetes `versions`, joined by commas; \""+nearest+"\" is the newest that each Karpenter supports, or else the oldest")
	flags.String("cluster", environment.TypeLocal, "type of cluster: "+environment.TypeLocal+", "+environment.TypeKind)
	flags.StringVar(&f.nodeImage, "node-image", "", "for the cells on kind: a node `image`, or \"build\" (default: kind's official one)")
	flags.StringVar(&f.file, "file", "", "a YAML `file` that lists the cells; flags give what an entry leaves out")
	flags.StringVar(&f.shard, "shard", "1/1", "run only this share of the cells, written `I/N`")
	flags.StringVar(&f.artifacts, "artifacts", filepath.Join("artifacts", "matrix"), "`folder` for the grid, and for a folder for each cell")
	flags.BoolVar(&f.fresh, "fresh", false, "run every cell, even one that has a verdict")
	flags.BoolVar(&f.failOnSkip, "fail-on-skip", false, "exit with 1 if any spec is skipped")
	flags.BoolVar(&f.list, "list", false, "print the cells, and run nothing")
	flags.StringVar(&f.format, "format", "text", "for --list: text or json")
	_, ofRun := blankRun()
	for _, name := range append([]string{"suite", "focus", "upgrade-from", "provider", "clock"}, sharedFlags...) {
		flags.AddFlag(ofRun.Lookup(name))
	}
}

func blankRun() (*runFlags, *pflag.FlagSet) {
	flags, set := new(runFlags), pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.declare(set, catalog.SuiteSmoke)
	return flags, set
}

// workload is a plan, and one shard's cells in it.
type workload struct {
	plan  matrix.Plan
	shard matrix.Shard
	cells []plannedCell
}

// plannedCell is a cell with the run that it stands for.
type plannedCell struct {
	matrix.Cell
	flags  *runFlags
	config runner.Config
}

// plan checks the flags and the file for every shard's cells, and reports every fault among them.
func (f *matrixFlags) plan() (work workload, err error) {
	errs := []error{oneOf("format", f.format, "text", "json")}
	if work.shard, err = matrix.ParseShard(f.shard); err != nil {
		errs = append(errs, fmt.Errorf("--shard %w", err))
	}
	if f.artifacts == "" {
		errs = append(errs, errors.New("--artifacts is empty; name a folder"))
	}
	if f.set.Changed("format") && !f.list {
		errs = append(errs, errors.New("--format is for --list"))
	}
	entries, err := f.entries()
	errs = append(errs, err)
	var cells []plannedCell
	for _, entry := range entries {
		more, faults := f.cellsOf(entry)
		cells, errs = append(cells, more...), append(errs, faults...)
	}
	if err := errors.Join(lo.UniqBy(lo.Compact(errs), error.Error)...); err != nil {
		return work, err
	}
	if f.nodeImage != "" && !slices.ContainsFunc(cells, func(c plannedCell) bool { return c.NodeImage != "" }) {
		return work, errors.New("--node-image is for kind clusters, and no cell is on one")
	}
	var positions []int
	work.plan, positions = matrix.Distribute(lo.Map(cells, func(c plannedCell, _ int) matrix.Cell { return c.Cell }), work.shard.Count)
	for i, cell := range work.plan.Cells {
		if cell.Shard == work.shard.Index {
			given := cells[positions[i]]
			work.cells = append(work.cells, plannedCell{cell, given.flags, given.config})
		}
	}
	return work, nil
}

// entries returns those of the file, or else one, with the flags' values for the fields that they leave out.
func (f *matrixFlags) entries() (entries []matrix.Entry, err error) {
	entries = []matrix.Entry{{Fields: map[string]matrix.Field{}}}
	if f.set.Changed("file") {
		if entries, err = matrix.ReadFile(f.file); err != nil {
			return nil, fmt.Errorf("--file: %w", err)
		}
	}
	for _, entry := range entries {
		checkouts := entry.Fields[matrix.FieldKarpenter].Values
		for i, path := range checkouts {
			if strings.HasPrefix(path, ".") || strings.Contains(path, "/") && !filepath.IsAbs(path) {
				checkouts[i] = filepath.Dir(f.file) + string(filepath.Separator) + path
			}
		}
	}
	for _, name := range matrix.Fields {
		flag := f.set.Lookup(flagOf(name))
		// An empty value counts as none, as a script's unset variable gives it.
		if !flag.Changed || flag.Value.String() == "" {
			continue
		}
		field := matrix.Field{Values: []string{flag.Value.String()}, Source: "--" + flag.Name}
		if name == matrix.FieldKarpenter || name == matrix.FieldKubernetes {
			field.Values = strings.Split(flag.Value.String(), ",")
		}
		open := lo.Reject(entries, func(entry matrix.Entry, _ int) bool { return lo.HasKey(entry.Fields, name) })
		if len(open) == 0 {
			err = errors.Join(err, fmt.Errorf("--%s would change nothing: every entry of %s has its own %s", flag.Name, f.file, name))
		}
		for _, entry := range open {
			entry.Fields[name] = field
		}
	}
	return entries, err
}

// checkValue says what is wrong with one value of a field, so that a fault is named where it was written.
func checkValue(p provider.Provider, field, value string) (err error) {
	among := func(choices ...string) error {
		if slices.Contains(choices, value) {
			return nil
		}
		return fmt.Errorf("%q is not available; valid choices: %s", value, strings.Join(choices, ", "))
	}
	switch field {
	case matrix.FieldProvider:
		err = among(providers.Names()...)
	case matrix.FieldClock:
		err = among(string(results.RealClock), string(results.VirtualClock))
	case matrix.FieldCluster:
		err = among(environment.TypeLocal, environment.TypeKind)
	case matrix.FieldKarpenter:
		_, err = providers.Parse(p, value)
	case matrix.FieldUpgradeFrom:
		_, err = p.Product().ParseOrigin(value)
	case matrix.FieldSuite:
		_, err = new(selectionFlags).selectIn(p.Name(), value)
	case matrix.FieldFocus:
		_, err = (&selectionFlags{focus: value}).searchAll(p.Name())
	case matrix.FieldKubernetes:
		if _, unknown := release.ParseKubernetes(value); unknown != nil && strings.TrimSpace(value) != nearest {
			err = fmt.Errorf("%w, or %s", unknown, nearest)
		}
	}
	return err
}

// ofProvider are the fields whose values mean nothing until the provider is known.
var ofProvider = []string{matrix.FieldKarpenter, matrix.FieldUpgradeFrom, matrix.FieldFocus}

// asFields puts what run says of its flags in terms of the file's fields.
var asFields = strings.NewReplacer(lo.FlatMap(matrix.Fields, func(field string, _ int) []string { return []string{"--" + flagOf(field), field} })...)

func (f *matrixFlags) cellsOf(entry matrix.Entry) (cells []plannedCell, errs []error) {
	args := map[string]string{}
	named := lo.FirstOr(entry.Fields[matrix.FieldProvider].Values, providers.Default().Name())
	p := providers.Named(named)
	for _, name := range matrix.Fields {
		if p.Name() != named && slices.Contains(ofProvider, name) {
			continue
		}
		field := entry.Fields[name]
		for _, value := range field.Values {
			if err := checkValue(p, name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", field.Source, err))
			}
			args[flagOf(name)] = value
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}
	from, _ := p.Product().ParseOrigin(args["upgrade-from"]) // none gives the empty pair
	targets := lo.Filter(p.Product().Versions(), func(version string, _ int) bool { return from.CheckUpgradeTo(version, "") == nil })
	for _, karpenter := range lo.CoalesceSliceOrEmpty(entry.Fields[matrix.FieldKarpenter].Values, targets, p.Product().Versions()[:1]) {
		for _, kubernetes := range lo.CoalesceSliceOrEmpty(entry.Fields[matrix.FieldKubernetes].Values, []string{nearest}) {
			if strings.TrimSpace(kubernetes) == nearest {
				// Only a minor version finds the patch that kind has an image of.
				kubernetes = semver.MajorMinor(nearestKubernetes(p, karpenter, from))
			}
			cell, err := f.cell(lo.Assign(args, map[string]string{"karpenter": karpenter, "kubernetes": kubernetes}))
			if err != nil && entry.Place != "" {
				err = fmt.Errorf("%s: %s", entry.Place, asFields.Replace(err.Error()))
			}
			cells, errs = append(cells, cell), append(errs, err)
		}
	}
	return cells, errs
}

// nearestKubernetes goes by the core of the release that an upgrade starts on.
func nearestKubernetes(p provider.Provider, karpenter string, from release.Pair) string {
	if next, found := lo.Find(release.KubernetesVersions(), func(version string) bool { return from.CheckUpgradeTo("", version) == nil }); found && from.Kubernetes != "" {
		return next
	}
	parsed, _ := providers.Parse(p, karpenter) // it has been checked
	version := cmp.Or(from.Karpenter, parsed.Version)
	return release.NearestKubernetes(cmp.Or(p.Product().KnownCore(version), version))
}

// cell has run check the flags of one cell.
func (f *matrixFlags) cell(args map[string]string) (cell plannedCell, err error) {
	flags, set := blankRun()
	if flags.target.takes(args["cluster"], "node-image") {
		args["node-image"] = f.nodeImage
	}
	for _, name := range sharedFlags {
		if f.set.Changed(name) {
			args[name] = f.set.Lookup(name).Value.String()
		}
	}
	if args["clock"] == string(results.VirtualClock) && !f.set.Changed("clock") {
		// An entry's own field wins over a flag, and downloaded binaries cannot follow that clock.
		delete(args, "prebuilt")
	}
	for name, value := range args {
		err = errors.Join(err, set.Set(name, value))
	}
	config, configErr := flags.config()
	if err := errors.Join(err, configErr); err != nil {
		return cell, err
	}
	env := config.Env
	if err := env.UpgradeFrom.CheckUpgradeTo(release.Numbered(env.Karpenter), env.Kubernetes); err != nil {
		return cell, fmt.Errorf("--upgrade-from %s: %w", env.UpgradeFrom.Flag(), err)
	}
	runnable := lo.Filter(config.Specs, func(spec catalog.Spec, _ int) bool { return spec.SkipReason(env.Release(), nil) == "" })
	cell = plannedCell{flags: flags, config: config, Cell: matrix.Cell{
		Selection: selectionOf(args), Seconds: matrix.Estimate(runnable, config.Repeat),
		Test: matrix.Test{
			Karpenter: env.Karpenter, Kubernetes: env.Kubernetes, UpgradeFrom: env.UpgradeFrom,
			Cluster: env.Cluster, Provider: env.Provider, NodeImage: flags.target.nodeImage, Prebuilt: flags.target.prebuilt, VirtualClock: env.VirtualClock,
			Repeat: config.Repeat, Specs: lo.Map(config.Specs, func(spec catalog.Spec, _ int) string { return spec.ID }),
		},
	}}
	cell.Sources, err = f.sourcesOf(env.Karpenter)
	return cell, err
}

func selectionOf(args map[string]string) string {
	if focus := args["focus"]; focus != "" {
		return "focus " + focus + lo.Ternary(args["suite"] == catalog.SuiteSmoke, " in smoke", "")
	}
	return cmp.Or(args["suite"], lo.Ternary(args["upgrade-from"] == "", catalog.SuiteSmoke, "upgrade"))
}

// sourcesOf returns a digest of a checkout, and nothing for a release. The results may be inside the checkout, and are not part of it.
func (f *matrixFlags) sourcesOf(karpenter string) (string, error) {
	if !filepath.IsAbs(karpenter) {
		return "", nil
	}
	return build.CheckoutDigest(karpenter, f.artifacts)
}
