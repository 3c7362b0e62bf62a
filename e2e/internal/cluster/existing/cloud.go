package existing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/module"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// maxToleration leaves a spec time to see the repair.
const maxToleration = 15 * time.Minute

// Description is what a provider's author says of their cloud.
type Description struct {
	Implementation Implementation
	// Core is the release of Karpenter's core that the provider is built on.
	Core      string
	Simulated bool
	Roles     role.Cloud
}

// Implementation names a provider in its conformance report.
type Implementation struct {
	Organization string   `yaml:"organization,omitempty"`
	Project      string   `yaml:"project"`
	URL          string   `yaml:"url,omitempty"`
	Version      string   `yaml:"version"`
	Contact      []string `yaml:"contact,omitempty"`
}

type cloudFile struct {
	Implementation Implementation  `yaml:"implementation"`
	Core           string          `yaml:"core"`
	Simulated      bool            `yaml:"simulated"`
	InstanceTypes  instanceTypes   `yaml:"instanceTypes"`
	Zones          []string        `yaml:"zones"`
	CapacityTypes  []string        `yaml:"capacityTypes"`
	Drift          mergePatch      `yaml:"drift"`
	Reservation    fileReservation `yaml:"reservation"`
	Fault          role.Fault      `yaml:"fault"`
}

type instanceTypes struct {
	Small role.InstanceType `yaml:"small"`
	Large role.InstanceType `yaml:"large"`
	GPU   role.InstanceType `yaml:"gpu"`
}

type fileReservation struct {
	ID     string     `yaml:"id"`
	Select mergePatch `yaml:"select"`
}

// mergePatch is JSON. Its fields are those of the provider's NodeClass, so only the API server can check them.
type mergePatch json.RawMessage

func (p *mergePatch) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
		return fmt.Errorf("line %d: expected the fields of the NodeClass that are to change, such as {spec: {...}}", node.Line)
	}
	content, err := yaml.Marshal(node)
	if err == nil {
		*p, err = k8syaml.YAMLToJSONStrict(content)
	}
	return about(fmt.Sprint("line ", node.Line), err)
}

func readDescription(path string) (Description, error) {
	file, err := text.DecodeYAML[cloudFile](path)
	if err != nil {
		return Description{}, err
	}
	if file == nil {
		return Description{}, fmt.Errorf("%s is empty", path)
	}
	if base, _ := module.PseudoVersionBase(file.Core); base != "" { // any other is left as it is
		file.Core = base
	}
	core, coreErr := release.Core().ParseAny(cmp.Or(release.Tagged(file.Core), file.Core), "1.0")
	if core == "" && coreErr == nil {
		coreErr = fmt.Errorf("%q is no version; give that of %s in the provider's go.mod", file.Core, release.KarpenterModule)
	}
	types := file.InstanceTypes
	return Description{Implementation: file.Implementation, Core: core, Simulated: file.Simulated, Roles: role.Cloud{
		Small: types.Small, Large: types.Large, GPU: types.GPU, Zones: file.Zones, CapacityTypes: file.CapacityTypes, Drift: json.RawMessage(file.Drift),
		Reservation: role.Reservation{ID: file.Reservation.ID, Select: json.RawMessage(file.Reservation.Select)}, Fault: file.Fault,
	}}, about(path, errors.Join(about("core", coreErr), file.check()))
}

func (f *cloudFile) check() error {
	var errs []error
	want := func(holds bool, complaint string) {
		if !holds {
			errs = append(errs, errors.New(complaint))
		}
	}
	small, large, gpu, fault := f.InstanceTypes.Small, f.InstanceTypes.Large, f.InstanceTypes.GPU, f.Fault
	want(small.Name != "" && small.CPUs > 0, "instanceTypes.small needs a name and cpus")
	want(large.Name != "" && large.CPUs > 0, "instanceTypes.large needs a name and cpus")
	want(large.CPUs == 0 || large.CPUs >= 2*small.CPUs && large.Name != small.Name, "instanceTypes.large must be another type than small, with at least twice its cpus")
	want(gpu == role.InstanceType{} || gpu.Name != "" && gpu.CPUs > 0 && gpu.GPUs > 0, "instanceTypes.gpu needs a name, cpus and gpus")
	want(!slices.Contains(f.Zones, "") && len(lo.FindDuplicates(f.Zones)) == 0, "zones has one that is empty or repeated")
	for _, capacityType := range f.CapacityTypes {
		valid := []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot, karpv1.CapacityTypeReserved}
		want(slices.Contains(valid, capacityType), fmt.Sprintf("capacityTypes has %q; valid choices: %s", capacityType, valid))
	}
	want(len(f.CapacityTypes) == 0 || slices.Contains(f.CapacityTypes, karpv1.CapacityTypeOnDemand), "capacityTypes lacks on-demand, which the specs' NodePools ask for")
	want((f.Reservation.ID == "") == (len(f.Reservation.Select) == 0), "reservation needs both id and select")
	if fault != (role.Fault{}) {
		want(fault.Type != "" && fault.Type != corev1.NodeReady, "fault needs a type other than Ready, which the kubelet would put back")
		want(slices.Contains([]corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown}, fault.Status),
			fmt.Sprintf("fault.status is %q; valid choices: True, False, Unknown", fault.Status))
		want(fault.After > 0 && fault.After <= maxToleration, fmt.Sprintf("fault.after is %s; valid choices: 1s to %s", fault.After, maxToleration))
	}
	return errors.Join(errs...)
}
