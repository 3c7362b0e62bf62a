package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Step is an entry of a schedule file.
type Step struct {
	manifest.Position
	workload string
	trigger
}

var stepFields = []string{"workload", "replicas", "schedule", "timeZone", "after"}

// ReadSchedule reads a list of steps, each of which scales a workload by a cron schedule, or once.
func ReadSchedule(path string) (steps []Step, _ error) {
	root, err := text.ReadYAML(path)
	if err != nil {
		return nil, err
	}
	if root == nil || root.Kind != yaml.SequenceNode || len(root.Content) == 0 {
		return nil, fmt.Errorf(`%s is not a list of steps such as {workload: shop/web, schedule: "0 8 * * *", replicas: 30}`, path)
	}
	for _, entry := range root.Content {
		step, err := stepIn(entry)
		if step.Position = (manifest.Position{File: path, Line: entry.Line}); err != nil {
			return nil, fmt.Errorf("%s: %w", step.Position, err)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func stepIn(entry *yaml.Node) (step Step, err error) {
	var fields map[string]string
	if err := entry.Decode(&fields); err != nil {
		return step, fmt.Errorf("a step has the fields %s, each once and with a single value", strings.Join(stepFields, ", "))
	}
	if unknown := lo.Without(lo.Keys(fields), stepFields...); len(unknown) > 0 {
		return step, fmt.Errorf("unknown field %q; valid choices: %s", slices.Min(unknown), strings.Join(stepFields, ", "))
	}
	if step.workload = fields["workload"]; step.workload == "" {
		return step, errors.New("the step names no workload")
	}
	if step.replicas, err = strconv.Atoi(fields["replicas"]); err != nil || step.replicas < 0 || step.replicas > maxPods {
		return step, fmt.Errorf("replicas is %q, and not a number from 0 to %d", fields["replicas"], maxPods)
	}
	switch {
	case (fields["schedule"] == "") == (fields["after"] == ""):
		return step, errors.New("give the step either a schedule or an after")
	case fields["after"] == "":
		step.schedule, err = parseSchedule(fields["schedule"], fields["timeZone"])
		return step, err
	}
	if step.after, err = time.ParseDuration(fields["after"]); err != nil || step.after < 0 {
		return step, fmt.Errorf("after is %q, and not a duration such as 90m", fields["after"])
	}
	return step, nil
}

// names takes "Deployment shop/web", "shop/web" or "web".
func (s Step) names(workload string) bool {
	return workload == s.workload || strings.HasSuffix(workload, " "+s.workload) || strings.HasSuffix(workload, "/"+s.workload)
}

// CheckSchedule refuses a step that does not name exactly one workload that can be scaled, in any of the plans.
func CheckSchedule(plans ...*Plan) error {
	scalable := lo.Uniq(lo.FlatMap(plans, func(p *Plan, _ int) []string {
		return lo.FilterMap(p.Workloads, func(w *Workload, _ int) (string, bool) { return w.Object.Object, w.Sort == Replicated })
	}))
	for _, step := range plans[0].Schedule {
		switch named := lo.Filter(scalable, func(name string, _ int) bool { return step.names(name) }); len(named) {
		case 0:
			return fmt.Errorf("%s: the input has no workload %q that can be scaled; valid choices: %s", step.Position, step.workload, text.Line(strings.Join(scalable, ", "), 400))
		case 1:
		default:
			return fmt.Errorf("%s: %q could be %s", step.Position, step.workload, strings.Join(named, " or "))
		}
	}
	return nil
}
