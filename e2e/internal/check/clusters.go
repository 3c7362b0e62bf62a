package check

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

// cluster is the objects of one overlay, chart or environment. Those in none make one more.
type cluster struct {
	subjects []*subject
	// shared are those that other clusters' findings depend on.
	shared []*subject
	// defines has its NodePools, workloads and the like, each by its identity and by where it is written.
	defines map[definition]bool
}

type definition struct {
	identity
	manifest.Position
}

// surroundings are a cluster's own shared objects, and those of the clusters that may be applied beside it.
type surroundings struct {
	pools       []*pool
	index       placement.Index
	autoscalers map[identity]*subject
	// classes is by name.
	classes map[schema.GroupKind][]string
	// settings has only the cluster's own, if it has any.
	settings []*settings
	// overlays says that some NodeOverlay may change an instance type, and unknownPools that some NodePool cannot be judged.
	overlays, unknownPools bool
}

func isNodeClass(kind schema.GroupVersionKind) bool {
	return strings.HasSuffix(kind.Kind, "NodeClass") && (crd.IsKarpenters(kind.Group) || kind.Group == placement.AutoMode)
}

func clusterOf(subjects []*subject) *cluster {
	c := &cluster{subjects: subjects, defines: map[definition]bool{}}
	for _, s := range subjects {
		if crd.IsKarpenters(s.Kind.Group) || isNodeClass(s.Kind) || isAutoscaler(s.Object) || s.settings != nil {
			c.shared = append(c.shared, s)
		}
		if s.Has("spec") && s.Kind.Kind != "Namespace" {
			c.defines[definition{identity: s.identity()}], c.defines[definition{Position: s.Position}] = true, true
		}
	}
	return c
}

// excludes is true of two clusters that define the same object, as the overlays of one base do.
func (c *cluster) excludes(other *cluster) bool {
	if len(c.defines) > len(other.defines) {
		c, other = other, c
	}
	for one := range c.defines {
		if other.defines[one] {
			return true
		}
	}
	return false
}

func (c *cluster) among(all []*cluster, t *target) *surroundings {
	around := &surroundings{autoscalers: map[identity]*subject{}, classes: map[schema.GroupKind][]string{}, overlays: t.unseen["NodeOverlay"]}
	around.unknownPools = t.unseen["NodePool"] || t.incomplete[c.subjects[0].Cluster]
	others := lo.Filter(all, func(other *cluster, _ int) bool { return other != c && len(other.shared) > 0 && !c.excludes(other) })
	// Its own come last, and so win.
	for _, one := range append(others, c) {
		if one == c && slices.ContainsFunc(c.shared, func(s *subject) bool { return s.settings != nil }) {
			around.settings = nil
		}
		for _, s := range one.shared {
			switch {
			case s.pool != nil:
				around.pools = append(around.pools, s.pool)
			case s.settings != nil:
				around.settings = append(around.settings, s.settings)
			case isAutoscaler(s.Object):
				around.autoscalers[scaledBy(s)] = s
			case isNodeClass(s.Kind):
				around.classes[s.Kind.GroupKind()] = append(around.classes[s.Kind.GroupKind()], lo.Ternary(s.isKnownValid("metadata.name"), s.Name(), ""))
			case s.Kind.Kind == "NodeOverlay":
				around.overlays = true
			case s.Kind.Kind == "NodePool", s.Kind.Kind == "Provisioner":
				around.unknownPools = true
			}
		}
	}
	if t.given != nil {
		around.settings = []*settings{t.given}
	}
	around.index = indexOf(around.pools)
	return around
}

func indexOf(pools []*pool) placement.Index {
	return placement.IndexOf(lo.Map(pools, func(p *pool, _ int) *placement.Pool { return p.Pool }))
}

// judgeClusters reports once what several overlays take from one base.
func judgeClusters(subjects []*subject, t *target) (findings []Finding) {
	type place struct {
		manifest.Position
		id, message, excuse string
	}
	clusters := lo.Map(lo.PartitionBy(subjects, func(s *subject) string { return s.Cluster }), func(subjects []*subject, _ int) *cluster { return clusterOf(subjects) })
	earlier := map[place]int{}
	for _, c := range clusters {
		p := &pass{target: t, subjects: c.subjects, latest: lastCopies(c.subjects), around: c.among(clusters, t)}
		p.pools = lo.FilterMap(c.subjects, func(s *subject, _ int) (*pool, bool) { return s.pool, s.pool != nil })
		p.workloads = workloadsOf(p.latest, p.around.autoscalers)
		first := len(findings)
		for _, f := range p.analyze() {
			at := place{f.Position, f.ID, f.Message, f.excuse}
			if i, seen := earlier[at]; seen && i < first {
				findings[i].In = line(strings.Join(lo.Uniq(lo.Compact(append(strings.Split(findings[i].In, ", "), f.In))), ", "))
				continue
			}
			earlier[at], findings = len(findings), append(findings, f)
		}
	}
	return findings
}
