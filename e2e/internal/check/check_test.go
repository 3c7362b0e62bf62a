package check

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	_ "github.com/plumbline/plumbline/suites"
)

// optionsFor takes the real CRDs of the default releases, which the first run downloads.
func optionsFor(content string) Options {
	return Options{
		Source:    repository.Source{Paths: []string{"-"}, Stdin: strings.NewReader(content)},
		Karpenter: provider.ControllerOf(providers.Default(), release.DefaultKarpenter), Kubernetes: release.DefaultKubernetes,
		Now: time.Date(2026, time.December, 26, 12, 0, 0, 0, time.UTC), Nodes: 100, Progress: io.Discard,
	}
}

func run(tb testing.TB, options Options) Report {
	tb.Helper()
	report, err := Run(tb.Context(), options)
	NewWithT(tb).Expect(err).NotTo(HaveOccurred())
	return report
}

func idsOf(report Report) string {
	return strings.Join(lo.Map(report.Findings, func(f Finding, _ int) string { return f.ID }), " ")
}

func TestFindingsAreThoseThatTheFilesWant(t *testing.T) {
	want := regexp.MustCompile(`# want ([a-z-]+): (.*)`)
	for _, file := range lo.Must(filepath.Glob("testdata/*.yaml")) {
		t.Run(file, func(t *testing.T) {
			var wanted []types.GomegaMatcher
			for i, line := range strings.Split(string(lo.Must(os.ReadFile(file))), "\n") {
				if match := want.FindStringSubmatch(line); match != nil {
					wanted = append(wanted, And(HavePrefix("%s:%d %s ", file, i+1, match[1]), ContainSubstring("%s", match[2])))
				}
			}
			options := optionsFor("")
			options.Source.Paths = []string{file}
			found := lo.Map(run(t, options).Findings, func(f Finding, _ int) string {
				return fmt.Sprint(f.Position, " ", strings.Join([]string{f.ID, f.Object, f.Message, f.Consequence, f.Fix}, " "))
			})
			NewWithT(t).Expect(found).To(And(Not(BeEmpty()), ConsistOf(wanted)))
		})
	}
}

func TestEveryTrapNamesASpecAndEveryRuleIsInTheManual(t *testing.T) {
	g := NewWithT(t)
	specs := lo.Map(lo.Must(catalog.Registered.Select(catalog.SuiteAll, "")), func(spec catalog.Spec, _ int) string { return spec.ID })
	manual := string(lo.Must(os.ReadFile("../../../docs/check.md")))
	for _, r := range rules {
		if r.severity == Warning {
			g.Expect(r.evidence).To(Or(BeElementOf(specs), HavePrefix("https://")), r.id)
		}
		g.Expect(manual).To(MatchRegexp("(?m)^\\| `%s` \\| [a-z ]*%s[a-z ]* \\|.*%s", r.id, r.severity, when(!strings.HasPrefix(r.evidence, "https://"), r.evidence)))
	}
	// Some rules choose among several specs, so every id in the source is held against the catalog.
	named := regexp.MustCompile(`(?:shownBy\(|[sS]pec: |newRule\(.*, |p\.needs\(.*, )"([a-z-]+/[a-z0-9-]+)"`)
	for _, file := range append(lo.Must(filepath.Glob("*.go")), "../release/metric/label.go") {
		for _, match := range named.FindAllStringSubmatch(string(lo.Must(os.ReadFile(file))), -1) {
			g.Expect(specs).To(ContainElement(match[1]), file)
		}
	}
}

func TestKnownIssuesAreThoseOfTheSpecs(t *testing.T) {
	for _, b := range bugs {
		spec, _ := catalog.Registered.Find(b.spec)
		for _, version := range append(release.Core().Newest, release.Core().Versions()...) {
			if spec.NotFor(version) == "" {
				has := slices.ContainsFunc(spec.IssuesOf(version), func(issue catalog.KnownIssue) bool { return issue.Number == b.number })
				NewWithT(t).Expect(b.releases.Has(version)).To(Equal(has), "%s on %s", b.spec, version)
			}
		}
	}
}

// poolWith is a pool whose template's spec has these fields too.
func poolWith(fields string) string {
	return `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: pool}, spec: {limits: {cpu: 1}, disruption: {consolidateAfter: 1m},
  template: {metadata: {labels: {team: a}}, spec: {<<: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: class}}, ` + fields + "}}}}\n---\n"
}

func appWith(annotation, fields string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {replicas: 2, selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}, annotations: {karpenter.sh/do-not-disrupt: %q}}, spec: {containers: [{name: a, image: a}], %s}}}}`+"\n---\n", cmp.Or(annotation, "false"), fields)
}

func pdbWith(name, amount string) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {%s, selector: {matchLabels: {app: a}}}}\n---\n", name, amount)
}

func affinity(terms ...string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" +
		strings.Join(terms, "]}, {matchExpressions: [") + "]}]}}}"
}

func TestExpiryNeedsABlockerThatCanRunThere(t *testing.T) {
	const trap, taint = "expire-without-tgp", "taints: [{key: gpu, effect: NoSchedule}]"
	pool, held := poolWith(""), appWith("true", "")
	for name, test := range map[string]struct{ content, want string }{
		"the default expiry":     {pool + held, trap},
		"a closed PDB":           {pool + appWith("", "") + pdbWith("a", "minAvailable: 2"), trap + " pdb-never-allows"},
		"two PDBs":               {pool + appWith("", "") + pdbWith("a", "minAvailable: 1") + pdbWith("b", "minAvailable: 1"), trap},
		"one PDB twice":          {pool + appWith("", "") + pdbWith("a", "minAvailable: 1") + pdbWith("a", "minAvailable: 1"), "duplicate-object"},
		"an open PDB":            {pool + appWith("", "") + pdbWith("a", "minAvailable: 1"), ""},
		"a grace period":         {poolWith("terminationGracePeriod: 1h") + held, ""},
		"no expiry":              {poolWith("expireAfter: Never") + held, ""},
		"an unknown expiry":      {poolWith("expireAfter: ${E}") + held, "unset-placeholder"},
		"a protection that ends": {pool + appWith("1h", ""), ""},
		"a pod that stays put":   {pool + appWith("true", "tolerations: [{operator: Exists}]"), ""},
		"Auto Mode":              {poolWith("nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: a}") + held, ""},
		"a taint":                {poolWith(taint) + held, ""},
		"a tolerated taint":      {poolWith(taint) + appWith("true", "tolerations: [{key: gpu, operator: Exists}]"), trap},
		"another pool":           {pool + appWith("true", "nodeSelector: {karpenter.sh/nodepool: other}"), "fits-no-pool"},
		"the pool's label":       {pool + appWith("true", "nodeSelector: {team: a}"), trap},
		"a label that it lacks":  {pool + appWith("true", "nodeSelector: {size: big}"), ""},
		"the provider's label":   {pool + appWith("true", "nodeSelector: {karpenter.k8s.aws/instance-family: m7i}"), trap},
		"another architecture":   {poolWith("requirements: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]") + appWith("true", "nodeSelector: {kubernetes.io/arch: amd64}"), ""},
		"the second term":        {pool + appWith("true", affinity("{key: team, operator: In, values: [b]}", "{key: size, operator: DoesNotExist}")), trap},
		"kept off Karpenter":     {pool + appWith("true", affinity("{key: karpenter.sh/nodepool, operator: DoesNotExist}")), ""},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(idsOf(run(t, optionsFor(test.content)))).To(Equal(test.want), name)
		})
	}
}

func TestReservationsAreSkippedOnlyWhereTheyAreAllowed(t *testing.T) {
	const trap, key = "on-demand-selector-skips-reserved", "karpenter.sh/capacity-type"
	const class = `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: class}, spec: {role: a, amiSelectorTerms: [{alias: al2023@v20260101}],
  subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}], capacityReservationSelectorTerms: [{id: cr-1}]}}`
	in := func(values string) string { return "{key: " + key + ", operator: In, values: [" + values + "]}" }
	reserving, onDemand := poolWith("requirements: ["+in("on-demand, reserved")+"]"), appWith("", "nodeSelector: {"+key+": on-demand}")
	for name, test := range map[string]struct{ content, want string }{
		"a selector":            {reserving + onDemand, trap},
		"an affinity":           {reserving + appWith("", affinity(in("on-demand"))), trap},
		"a class that reserves": {poolWith("") + onDemand + class, trap},
		"no reservation":        {poolWith("") + onDemand, ""},
		"an on-demand pool":     {poolWith("requirements: ["+in("on-demand")+"]") + onDemand + class, ""},
		"both types":            {reserving + appWith("", affinity(in("on-demand, reserved"))), ""},
		"either type":           {reserving + appWith("", affinity(in("on-demand"), in("reserved"))), ""},
		"anything but spot":     {reserving + appWith("", affinity("{key: "+key+", operator: NotIn, values: [spot]}")), ""},
		"another pool":          {reserving + appWith("", "nodeSelector: {"+key+": on-demand, team: b}"), "fits-no-pool"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(idsOf(run(t, optionsFor(test.content)))).To(Equal(test.want), name)
		})
	}
}

func TestTheTargetDecides(t *testing.T) {
	const (
		terse    = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: {limits: {cpu: 1}, disruption: {}, template: {spec: {requirements: [], nodeClassRef: {group: a, kind: b, name: c}}}}}"
		beta     = "{apiVersion: karpenter.sh/v1beta1, kind: NodePool, metadata: {name: a}, spec: {template: {spec: {requirements: [], nodeClassRef: {name: c}}}}}"
		gauge    = `groups: [{rules: [{expr: 'karpenter_nodepools_allowed_disruptions{reason="Empty"}'}]}]`
		counter  = `groups: [{rules: [{expr: 'karpenter_nodeclaims_disrupted_total{reason="Empty"} + karpenter_ignored_pod_count'}]}]`
		cidr     = "{apiVersion: networking.k8s.io/v1beta1, kind: ServiceCIDR, metadata: {name: a}}"
		stable   = "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: a}}"
		al2      = "{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a}, spec: {role: a, amiSelectorTerms: [{alias: al2@v20250101}], subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}]}}"
		newKind  = "[{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule}, {apiVersion: v1, kind: Namespace, metadata: {name: a}}]"
		newField = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}], schedulingGroup: {podGroupName: a}}}"
	)
	for _, test := range []struct{ content, karpenter, kubernetes, want string }{
		{terse, "1.15", "1.37", ""}, {terse, "1.14", "1.37", "invalid-field"},
		{beta, "1.0", "1.37", ""}, {beta, "1.14", "1.37", "removed-api"},
		{gauge, "1.15", "1.37", "metric-label-renamed"}, {gauge, "1.14", "1.37", ""},
		{counter, "1.14", "1.37", "metric-label-renamed metric-renamed"}, {counter, "1.0", "1.37", "metric-missing"},
		{cidr, "1.15", "1.37", "removed-api"}, {cidr, "1.15", "1.36", ""},
		{newKind, "1.15", "1.37", ""}, {newKind, "1.15", "1.36", "unknown-api"},
		{stable, "1.15", "1.34", ""}, {stable, "1.15", "1.33", "unknown-api"},
		{al2, "1.15", "1.32", ""}, {al2, "1.15", "1.33", "never-ready"},
		{newField, "1.15", "1.36", ""}, {newField, "1.15", "1.35", "invalid-field"},
	} {
		t.Run(fmt.Sprintf("%s on %s and %s", cmp.Or(test.want, "no finding"), test.karpenter, test.kubernetes), func(t *testing.T) {
			options := optionsFor(test.content)
			options.Karpenter, options.Kubernetes = lo.Must(providers.Parse(providers.Default(), test.karpenter)), lo.Must(release.ParseAnyKubernetes(test.kubernetes))
			NewWithT(t).Expect(idsOf(run(t, options))).To(Equal(test.want), "%+v", test)
		})
	}
}

func copiesOf(team string, objects int) string {
	var content strings.Builder
	for i := range objects / strings.Count(team, "---\n") {
		content.WriteString(strings.NewReplacer("TEAM", fmt.Sprint("team", i), "MINUTE", fmt.Sprint(i%60), "HOUR", fmt.Sprint(i/60%24)).Replace(team))
	}
	return content.String()
}

// BenchmarkCheck reads the CRDs and compiles their rules each time, as the command does.
func BenchmarkCheck(b *testing.B) {
	for _, objects := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			content := copiesOf(string(lo.Must(os.ReadFile("testdata/team.tmpl"))), objects)
			b.ReportAllocs()
			for b.Loop() {
				report := run(b, optionsFor(content))
				g := NewWithT(b)
				g.Expect(report.WriteText(io.Discard, false)).To(Succeed())
				g.Expect([]int{report.Objects, report.Count(Error), report.Count(Warning)}).To(Equal([]int{objects, 0, objects / 2}))
			}
		})
	}
}
