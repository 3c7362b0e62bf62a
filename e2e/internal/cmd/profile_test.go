package cmd

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/conformance"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

func TestProfileExitsWithZeroOnlyIfItPassedAndNamesNothingOfTheUsers(t *testing.T) {
	for status, want := range map[results.Status]int{results.Passed: exitOK, results.Skipped: exitFailed, results.Failed: exitFailed, results.Errored: exitBroken} {
		t.Run(string(status), func(t *testing.T) {
			g, set := NewWithT(t), pflag.NewFlagSet("", pflag.ContinueOnError)
			var flags runFlags
			flags.declare(set, catalog.SuiteSmoke)
			flags.declareProfile(set)
			g.Expect(set.Parse(strings.Fields("--profile core --cluster existing --kubeconfig /secret/config --context secret --cloud /secret/cloud.yaml --metrics-url http://secret --node-image secret/node"))).To(Succeed())
			flags.artifacts, flags.profiles = t.TempDir(), []conformance.Profile{{Name: "core", Specs: []string{"area/quick", "area/long"}}}
			folder, err := report.OpenFolder(flags.artifacts, report.Layout{})
			g.Expect(err).NotTo(HaveOccurred())
			defer folder.Close()

			run := results.Run{Specs: []results.Result{{ID: "area/quick", Status: results.Passed}, {ID: "area/long", Status: status, Reason: "secret"}}}
			code := exitOK
			if exit, decided := errors.AsType[*exitError](flags.publishProfiles(&environment.Environment{Info: environment.Info{Shared: true}}, run, nil, io.Discard)); decided {
				code = exit.code
			}
			g.Expect(code).To(Equal(want))
			g.Expect(os.ReadFile(filepath.Join(flags.artifacts, conformance.ReportFile))).To(And(Not(ContainSubstring("secret")), ContainSubstring("simulated: false"),
				ContainSubstring(`reproduce: plumbline run --profile=core --cloud=cloud.yaml --cluster=existing --kubeconfig="$KUBECONFIG" --metrics-url="$METRICS_URL"`)))
		})
	}
}
