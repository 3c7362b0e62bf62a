package explore

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// repairToleration keeps a case with repair short. Only the kwok provider heeds it.
const repairToleration = "30s"

func (c Case) anyPool(is func(Pool) bool) bool         { return slices.ContainsFunc(c.Pools, is) }
func (c Case) anyWorkload(is func(Workload) bool) bool { return slices.ContainsFunc(c.Workloads, is) }

func (c Case) does(verb Verb) bool {
	return slices.ContainsFunc(c.Actions, func(a Action) bool { return a.Do == verb })
}

func (c Case) usesDevices() bool {
	return c.anyWorkload(func(w Workload) bool { return w.Devices > 0 })
}

// mayStrand reports whether some pod may rightly never get a node, or a drifted node never be replaced.
func (c Case) mayStrand() bool {
	return len(c.Daemons) > 0 || c.does(deletePool) ||
		c.anyPool(func(p Pool) bool { return len(p.Requirements)+p.LimitCPU+p.LimitNodes+p.Replicas > 0 || p.Tainted }) ||
		c.anyWorkload(func(w Workload) bool {
			return len(w.Requires)+w.GPUs+w.Devices > 0 || w.Spread+w.Beside+w.VolumeZone != ""
		})
}

// needs returns a spec that has what the case asks of the release and the provider.
func (c Case) needs() catalog.Spec {
	spec := catalog.Spec{AnyClock: true, Settings: map[string]string{}, Gates: chosen([]choice[release.Gate]{
		{c.anyPool(func(p Pool) bool { return p.Replicas > 0 }), release.StaticCapacity},
		{len(c.Overlays) > 0, release.NodeOverlay},
		{c.anyWorkload(func(w Workload) bool { return w.Buffer > 0 }), release.CapacityBuffer},
		{c.Repair, release.NodeRepair},
	})}
	inclusive := func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		return r.Operator == karpv1.NodeSelectorOpGte || r.Operator == karpv1.NodeSelectorOpLte
	}
	spec.Releases = lo.FirstOrEmpty(chosen([]choice[release.Set]{
		{c.usesDevices(), ">=1.14"},
		{c.anyPool(func(p Pool) bool { return slices.ContainsFunc(p.Requirements, inclusive) }), ">=1.9"},
		// The kwok provider of 1.7 applies no overlay.
		{len(c.Overlays) > 0, ">=1.8"},
	}))
	if c.usesDevices() || slices.ContainsFunc(c.Actions, func(a Action) bool { return verbs[a.Do].kwokOnly }) {
		spec.Needs = []capability.Capability{capability.KWOKProvider}
	}
	if c.usesDevices() {
		spec.Settings[release.IgnoreDRASetting] = "false"
	}
	if c.Repair {
		spec.Settings[cloud.RepairTolerationSetting] = repairToleration
	}
	return spec
}

// Target is what cases are to run on.
type Target struct {
	// Releases are the core's, with "" for a checkout.
	Releases []string
	Lacks    capability.Lacks
}

func (t Target) isKWOK() bool { return t.Lacks.Supports(capability.KWOKProvider) }

// Refuses says why a case cannot run on the target, or is empty if it can.
func (t Target) Refuses(c Case) string {
	return cmp.Or(lo.Map(t.Releases, func(version string, _ int) string { return c.needs().SkipReason(version, t.Lacks) })...)
}
