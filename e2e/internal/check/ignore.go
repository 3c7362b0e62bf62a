package check

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	// ConfigFile is looked for in the working folder, and in those that are checked.
	ConfigFile = ".plumbline.yaml"
	// ignorePrefix is followed by a finding's id. The annotation's value is the reason.
	ignorePrefix = "ignore.plumbline.test/"
)

var invalidIgnore = newRule("invalid-ignore", Note, "")

// Config is what a repository says about its own checks.
type Config struct {
	// dir is what its patterns are relative to.
	dir     string
	exclude []string
	ignores []ignore
}

// ignore matches the findings of an id, in some files or of one object if those are given.
type ignore struct {
	manifest.Position
	id, file, object, reason string
}

// Ignored is a finding that does not count.
type Ignored struct {
	Finding
	Reason string `json:"reason"`
}

func ruleIDs() []string { return lo.Uniq(lo.Map(rules, func(r rule, _ int) string { return r.id })) }

// whyNotIgnorable is empty for a known id with a reason.
func whyNotIgnorable(id, reason string) string {
	switch {
	case !slices.Contains(ruleIDs(), id):
		return fmt.Sprintf("no finding has the id %q%s", id, prefixed("; the nearest is ", text.Closest(id, ruleIDs())))
	case strings.TrimSpace(reason) == "" || reason == "true":
		return "to ignore " + id + " takes a reason"
	}
	return ""
}

// ReadConfig loads a file such as [ConfigFile].
func ReadConfig(path string) (Config, error) {
	file, err := manifest.ReadPlain(path, nil)
	if err != nil {
		return Config{}, err
	}
	config := Config{dir: filepath.Dir(path)}
	if err := onlyKeys(file, "exclude", "ignore"); err != nil {
		return Config{}, err
	}
	for _, list := range []string{"exclude", "ignore"} {
		if file.Has(list) && !strings.HasPrefix(string(file.At(list).JSON()), "[") {
			return Config{}, fmt.Errorf("%s: %s must be a list", file.Field(list).Position, list)
		}
	}
	for _, pattern := range file.At("exclude").Parts() {
		config.exclude = append(config.exclude, pattern.Text(""))
	}
	for _, entry := range file.At("ignore").Parts() {
		one := ignore{entry.Field("").Position, entry.Text("id"), entry.Text("file"), entry.Text("object"), entry.Text("reason")}
		if err := onlyKeys(entry, "id", "file", "object", "reason"); err != nil {
			return Config{}, err
		}
		for key, value := range entry.Parts() {
			if value.Text("") == "" && key != "reason" {
				return Config{}, fmt.Errorf("%s: %s must be one string", value.Field("").Position, key)
			}
		}
		if why := whyNotIgnorable(one.id, one.reason); why != "" {
			return Config{}, fmt.Errorf("%s: %s", one.Position, why)
		}
		config.ignores = append(config.ignores, one)
	}
	return config, nil
}

func onlyKeys(mapping manifest.Object, valid ...string) error {
	keys, isMapping := mapping.Keys("")
	if unknown := lo.Without(keys, valid...); len(unknown) > 0 || !isMapping {
		return fmt.Errorf("%s: expected a mapping with only these keys: %s", mapping.Field(lo.FirstOrEmpty(unknown)).Position, strings.Join(valid, ", "))
	}
	return nil
}

// ignore moves the findings that an annotation or the config names into the report's list of them, and returns the others.
func (r *Report) ignore(findings []Finding, subjects []*subject, config Config) (kept []Finding) {
	used := map[int]bool{}
	for _, s := range subjects {
		for key, reason := range s.At("metadata.annotations").Parts() {
			if id, ignores := strings.CutPrefix(key, ignorePrefix); ignores && whyNotIgnorable(id, reason.Text("")) != "" {
				kept = append(kept, invalidIgnore.within(s.Object, reason.Field("").Position, details{message: whyNotIgnorable(id, reason.Text("")), consequence: "the annotation ignores nothing"}))
			}
		}
	}
	for _, f := range findings {
		i := slices.IndexFunc(config.ignores, func(one ignore) bool {
			return one.id == f.ID && (one.object == "" || one.object == f.Object) && (one.file == "" || repository.Matches(one.file, config.dir, f.File))
		})
		if used[i] = true; i >= 0 || f.excuse != "" {
			r.Ignored = append(r.Ignored, Ignored{f, line(cmp.Or(f.excuse, lo.NthOrEmpty(config.ignores, i).reason))})
		} else {
			kept = append(kept, f)
		}
	}
	for i, one := range config.ignores {
		if !used[i] {
			r.Notices = append(r.Notices, line(fmt.Sprintf("%s ignores no finding of this run", one.Position)))
		}
	}
	return kept
}

// excuseFor returns the reason with which an object's annotation ignores a rule, if it does.
func excuseFor(object manifest.Object, id string) string {
	reason := object.Text("metadata.annotations." + ignorePrefix + id)
	return when(reason != "" && whyNotIgnorable(id, reason) == "", reason)
}
