package settings

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func withValues(t *testing.T, files ...string) (s *Settings, err error) {
	t.Helper()
	s, path := New(), filepath.Join(t.TempDir(), "values.yaml")
	for _, content := range files {
		NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o644)).To(Succeed())
		err = s.AddValues(path, map[string]string{"POLICY": "Ignore"})
	}
	return s, err
}

func TestValuesBecomeTheControllersEnvironment(t *testing.T) {
	for name, test := range map[string]struct {
		content string
		want    map[string]string
	}{
		"an empty file":           {"", map[string]string{}},
		"no settings":             {"settings:", map[string]string{}},
		"an empty value":          {"settings: {batchMaxDuration: ''}", map[string]string{}},
		"a placeholder":           {"settings:\n  preferencePolicy: ${POLICY}", map[string]string{"PREFERENCE_POLICY": "Ignore"}},
		"a file from Windows":     {"\ufeffsettings:\r\n  vmMemoryOverheadPercent: 0.1\r\n", map[string]string{"VM_MEMORY_OVERHEAD_PERCENT": "0.1"}},
		"a subchart":              {"karpenter: {settings: {minValuesPolicy: BestEffort}}", map[string]string{"MIN_VALUES_POLICY": "BestEffort"}},
		"feature gates":           {"settings: {featureGates: {spotToSpotConsolidation: true, nodeRepair: false}}", map[string]string{"FEATURE_GATES": "NodeRepair=false,SpotToSpotConsolidation=true"}},
		"env overrides a setting": {"{settings: {reservedENIs: 1}, controller: {env: [{name: RESERVED_ENIS, value: '2'}]}}", map[string]string{"RESERVED_ENIS": "2"}},
		"env overrides the gates": {"{settings: {featureGates: {nodeRepair: true}}, controller: {env: [{name: FEATURE_GATES, value: NodeOverlay=true}]}}", map[string]string{"FEATURE_GATES": "NodeOverlay=true"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := withValues(t, test.content)
			NewWithT(t).Expect(err).NotTo(HaveOccurred(), test.content)
			NewWithT(t).Expect(s.Environment()).To(Equal(test.want), test.content)
		})
	}
}

func TestWhatNamesTheUsersCloudIsListedAndNeverQuoted(t *testing.T) {
	g := NewWithT(t)
	s, err := withValues(t, "{replicas: 2, settings: {clusterEndpoint: hunter2}, controller: {env: [{name: AWS_SECRET_ACCESS_KEY, value: hunter2}]}}")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(s.Environment()).To(BeEmpty())
	g.Expect(s.Ignored).To(ConsistOf(HaveSuffix("not passed on: replicas, settings.clusterEndpoint, controller.env AWS_SECRET_ACCESS_KEY")))
}

func TestBadValuesNameTheLine(t *testing.T) {
	for content, want := range map[string]string{
		"a: 1\nsettings: {preferencePolicy: Maybe}":     "values.yaml:2: settings.preferencePolicy must be Respect or Ignore",
		"settings:\n  batchMaxDuration: ${WAIT}":        "give a placeholder's value with --set",
		"settings: {featureGates: {nodeRepair: maybe}}": "settings.featureGates.nodeRepair must be true or false",
		"settings: [a]":               "settings must be a mapping",
		"controller: {env: {A: b}}":   "controller.env must be a list",
		"controller: {env: A=b}":      "controller.env must be a list",
		"{apiVersion: v1, kind: Pod}": "this is a Kubernetes object",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := withValues(t, content)
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), content)
		})
	}
}

func TestLaterSettingsWin(t *testing.T) {
	g := NewWithT(t)
	s, err := withValues(t, "settings: {reservedENIs: 1, featureGates: {nodeRepair: true, nodeOverlay: true}}", "settings: {reservedENIs: 2}")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(s.AddGates("noderepair=false", "v1.15.2")).To(Succeed())
	g.Expect(s.Environment()).To(Equal(map[string]string{"RESERVED_ENIS": "2", "FEATURE_GATES": "NodeOverlay=true,NodeRepair=false"}))
	g.Expect(s.UnsupportedGates("v1.15.2")).To(BeEmpty())
	g.Expect(s.UnsupportedGates("v1.5.5")).To(ConsistOf("Karpenter v1.5.5 has no gate NodeOverlay, and ignores it"))
}

func TestAMisspeltGateIsRefusedUnlessTheReleaseIsUnknown(t *testing.T) {
	g := NewWithT(t)
	g.Expect(New().AddGates("NodeRepiar=true", "v1.15.2")).To(MatchError(ContainSubstring(`"NodeRepiar" is not a feature gate`)))
	g.Expect(New().AddGates("NodeRepair", "v1.15.2")).To(MatchError(ContainSubstring("not of the form GATE=true")))
	g.Expect(New().AddGates("Teleport=true", "v1.99.0")).To(Succeed())
}

func FuzzValues(f *testing.F) {
	f.Add("settings: {batchMaxDuration: 5s, featureGates: {a: true}}\ncontroller: {env: [{name: FEATURE_GATES, value: A=true}]}")
	f.Add("karpenter: &a {settings: {<<: {reservedENIs: ${N:-1}}}}")
	f.Fuzz(func(t *testing.T, content string) {
		s, err := withValues(t, content)
		if err != nil {
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring("values.yaml")))
		}
		for variable := range s.Environment() {
			NewWithT(t).Expect(variable).NotTo(MatchRegexp("ENDPOINT|KEY|CLUSTER|PROXY"))
		}
	})
}
