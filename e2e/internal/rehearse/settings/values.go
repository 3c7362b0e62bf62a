package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// setting is one that affects what Karpenter decides. All others name the user's cloud, or are about the controller's own pod.
type setting struct {
	// key is below the chart's settings. It is empty for one that only controller.env can give.
	key, variable string
	valid         *regexp.Regexp
	choices       string
}

var (
	boolean  = regexp.MustCompile(`^(true|false)$`)
	duration = regexp.MustCompile(`^(\d+(\.\d+)?(ms|s|m|h))+$`)

	supported = []setting{
		{"batchMaxDuration", batchMaxSetting, duration, "a duration such as 10s"},
		{"batchIdleDuration", "BATCH_IDLE_DURATION", duration, "a duration such as 1s"},
		{"preferencePolicy", "PREFERENCE_POLICY", regexp.MustCompile(`^(Respect|Ignore)$`), "Respect or Ignore"},
		{"minValuesPolicy", "MIN_VALUES_POLICY", regexp.MustCompile(`^(Strict|BestEffort)$`), "Strict or BestEffort"},
		{"vmMemoryOverheadPercent", "VM_MEMORY_OVERHEAD_PERCENT", regexp.MustCompile(`^0?(\.\d+)?$`), "a fraction such as 0.075"},
		{"reservedENIs", "RESERVED_ENIS", regexp.MustCompile(`^\d{1,2}$`), "a small number"},
		{"ignoreDRARequests", release.IgnoreDRASetting, boolean, "true or false"},
		{"legacyNodeRepair", "LEGACY_NODE_REPAIR", boolean, "true or false"},
		{"disableDryRun", "DISABLE_DRY_RUN", boolean, "true or false"},
		{"", "SCHEDULER_CONFIG", regexp.MustCompile(`:`), "a YAML or JSON mapping"},
	}
	gateKeys = map[string]string{"featureGates": release.GatesSetting, "awsFeatureGates": awsGatesSetting}
)

const batchMaxSetting = "BATCH_MAX_DURATION"

// BatchMax is the longest that a controller with this environment gathers pods for.
func BatchMax(env map[string]string) time.Duration {
	longest, _ := time.ParseDuration(env[batchMaxSetting]) // none is the default
	return cmp.Or(longest, 10*time.Second)
}

// values is a chart's values file while it is read.
type values struct {
	*Settings
	file manifest.Object
	// root is empty, or the key of the chart within an umbrella chart and a dot.
	root    string
	ignored []string
	errs    []error
}

// AddValues reads a Helm values file. The placeholders' values are those of --set.
func (s *Settings) AddValues(path string, placeholders map[string]string) error {
	file, err := manifest.ReadPlain(path, placeholders)
	if err != nil {
		return err
	}
	if kind := file.Field("kind"); kind.Given {
		return fmt.Errorf("%s: this is a Kubernetes object, and not a chart's values", kind.Position)
	}
	v := &values{Settings: s, file: file, root: lo.Ternary(file.Field("karpenter").Len > 0, "karpenter.", "")}
	for _, key := range v.keys(strings.TrimSuffix(v.root, ".")) {
		switch key {
		case "settings":
			v.readSettings()
		case "controller":
		default:
			v.ignored = append(v.ignored, key)
		}
	}
	// The chart puts these after its own variables, so they win.
	v.readController()
	if len(v.ignored) > 0 {
		s.Ignored = append(s.Ignored, fmt.Sprintf("%s: not passed on: %s", path, strings.Join(v.ignored, ", ")))
	}
	return errors.Join(v.errs...)
}

func (v *values) keys(path string) []string {
	keys, isMapping := v.file.Keys(path)
	if !isMapping {
		v.reject(path, "a mapping")
	}
	return keys
}

func (v *values) reject(path, choices string) {
	field := v.file.Field(path)
	if strings.Contains(field.Text, "${") || strings.Contains(field.Text, "<<") {
		choices += "; give a placeholder's value with --set NAME=VALUE"
	}
	v.errs = append(v.errs, fmt.Errorf("%s: %s must be %s", field.Position, path, choices))
}

func (v *values) readSettings() {
	for _, key := range v.keys(v.root + "settings") {
		path := v.root + "settings." + key
		if variable, isGates := gateKeys[key]; isGates {
			v.readGates(path, variable)
		} else if i := slices.IndexFunc(supported, func(s setting) bool { return s.key == key }); i >= 0 && key != "" {
			v.apply(path, supported[i])
		} else {
			v.ignored = append(v.ignored, "settings."+key)
		}
	}
}

func (v *values) readGates(path, variable string) {
	for _, name := range v.keys(path) {
		field := v.file.Field(path + "." + name)
		on, err := strconv.ParseBool(field.Text)
		switch {
		case !field.Given:
		case err != nil || name == "" || strings.ContainsAny(name, ",="):
			v.reject(path+"."+name, "true or false")
		case strings.HasPrefix(name, "dra"):
			v.gates[variable][strings.ToUpper(name)] = on
		default:
			v.gates[variable][canonicalName(name)] = on
		}
	}
}

// apply leaves the default for an empty value, as the chart does.
func (v *values) apply(path string, s setting) {
	switch field := v.file.Field(path); {
	case field.Len > 0 || field.Text != "" && !s.valid.MatchString(field.Text):
		v.reject(path, s.choices)
	case field.Text != "":
		v.plain[s.variable] = field.Text
	}
}

func (v *values) readController() {
	for _, key := range lo.Without(v.keys(v.root+"controller"), "env") {
		v.ignored = append(v.ignored, "controller."+key)
	}
	const list = "a list of entries with a name and a value"
	env := v.file.Field(v.root + "controller.env")
	if env.Text != "" {
		v.reject(v.root+"controller.env", list)
	}
	for i := range env.Len {
		entry := fmt.Sprintf("%scontroller.env[%d]", v.root, i)
		name, value := v.file.Field(entry+".name").Text, v.file.Field(entry+".value")
		known := slices.IndexFunc(supported, func(s setting) bool { return s.variable == name })
		switch {
		case name == "":
			v.reject(v.root+"controller.env", list)
			return
		case value.Given && lo.HasKey(v.gates, name):
			gates, err := parseGates(value.Text)
			if err != nil {
				v.reject(entry+".value", "a list such as GATE=true,OTHER=false")
			}
			clear(v.gates[name])
			maps.Copy(v.gates[name], gates)
		case value.Given && known >= 0:
			v.apply(entry+".value", supported[known])
		default:
			v.ignored = append(v.ignored, "controller.env "+name)
		}
	}
}
