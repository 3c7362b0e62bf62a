package cmd

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

var (
	_ = e2e.Register(e2e.Spec{ID: "area/quick", Title: "Quick", Smoke: true, AnyClock: true, Run: func(context.Context, *e2e.Scenario) {}})
	_ = e2e.Register(e2e.Spec{ID: "area/long", Title: "Long", Needs: []e2e.Capability{e2e.RealKubelet}, Run: func(context.Context, *e2e.Scenario) {}})
	_ = e2e.Register(e2e.Spec{ID: "area/huge", Title: "Huge", Scale: true, Run: func(context.Context, *e2e.Scenario) {}})
)

func plumbline(t *testing.T, line string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errOut bytes.Buffer
	code = execute(t.Context(), strings.Fields(line), &out, &errOut)
	return code, out.String(), errOut.String()
}

func TestBadInputExitsAtOnceWithTheChoices(t *testing.T) {
	for line, message := range map[string]string{
		"run --karpenter 9.9":                                `unknown Karpenter version "9.9"; valid choices: v1.15.2`,
		"run --karpenter ./nowhere":                          `./nowhere is not a checkout of sigs.k8s.io/karpenter`,
		"run --kubernetes 1.3":                               `Kubernetes v1.3 is too old: plumbline runs 1.35 and later; valid choices: v1.37.2`,
		"run --suite some":                                   `unknown suite "some"; valid choices: smoke, all, scale`,
		"run --cluster cloud":                                `--cluster "cloud" is not available; valid choices: local`,
		"run --provider azure":                               `--provider "azure" is not available; valid choices: kwok`,
		"run --provider aws --karpenter 1.15.":               `unknown AWS provider version "1.15."; valid choices: v1.15.0, v1.14.4`,
		"run --provider aws --upgrade-from 0.37":             "AWS provider v0.37 is too old",
		"run --focus nothing":                                "matches no spec in the suite all; valid ids:\n  area/long\n  area/quick",
		"run --focus long --suite smoke":                     "matches no spec in the suite smoke; valid ids:\n  area/quick",
		"run --focus (":                                      `--focus "(" is not a regular expression`,
		"run -p 0":                                           "valid choices: 1 or more",
		"run -p many":                                        `invalid argument "many"`,
		"run --repeat -1":                                    "valid choices: 1 to 1000",
		"run --artifacts=":                                   "--artifacts is empty",
		"run --artifacts /dev/null/x":                        "--artifacts /dev/null/x cannot be used",
		"run --node-image build":                             "is for kind clusters",
		"run --upgrade-from 1.14":                            "none of the selected specs makes that upgrade",
		"run --upgrade-from 0.37":                            "Karpenter v0.37 is too old",
		"run --upgrade-from 1.36 --cluster kind":             "a Kubernetes upgrade takes --node-image build",
		"run --upgrade-from 1.14 --cluster existing":         "does not upgrade a cluster that is not its own",
		"run --fcous x":                                      "--focus regex",
		"run --mutant evil":                                  `there is no mutant "evil"; valid choices: none, hide-budgets`,
		"run --mutant none --keep":                           "--keep does not apply",
		"run --mutant none --cluster kind":                   "--mutant is for local clusters",
		"run --mutant none --provider aws":                   "--mutant is for --provider kwok",
		"list --mutants --focus x":                           "none of the others can be",
		"explore --seed -1":                                  `invalid argument "-1"`,
		"explore --duration -1s":                             "valid choices: 0 to 168h",
		"explore --shrink 999h":                              "--shrink 999h0m0s is out of range",
		"explore --sweep --against 1.14":                     "none of the others can be",
		"explore --cluster kind":                             "valid choices: local\n",
		"explore --replay x":                                 "--replay: open x: no such file",
		"explore --replay x --seed 1":                        "none of the others can be",
		"run --profile core --focus x":                       "--focus does not apply",
		"run --profile=":                                     "valid choices: core, class-drift",
		"run --cloud x":                                      "--cloud is for existing clusters",
		"sonobuoy --karpenter-deployment x":                  "is not of the form NAMESPACE/NAME",
		"run smoke":                                          `unknown command "smoke"`,
		"list --format yaml":                                 "valid choices: text, json",
		"list --provider azure":                              "valid choices: kwok",
		"up --name ../x":                                     `invalid cluster name "../x"`,
		"up --clock fast":                                    "valid choices: real, virtual",
		"up --clock virtual --cluster kind":                  "--clock virtual: kind's kubelet",
		"up --clock virtual --prebuilt":                      "--clock virtual: ",
		"up --feature-gates NodeRepair":                      "is not of the form GATE=true",
		"up --feature-gates Nope=true":                       `"Nope" is not a feature gate`,
		"up --karpenter 1.0 --feature-gates NodeRepair=true": "Karpenter v1.0.8 has no gate NodeRepair",
		"up --setting FEATURE_GATES=Nope=true":               `"Nope" is not a feature gate`,
		"up --setting batch-max-duration=2s":                 "is not of the form NAME=VALUE",
		"up --setting KUBECONFIG=x":                          "--setting KUBECONFIG cannot be given",
		"up --provider aws --setting AWS_PROFILE=x":          "--setting AWS_PROFILE cannot be given",
		"up --restart --karpenter 1.14":                      "none of the others can be",
		"advance":                                            "accepts 1 arg",
		"advance 2":                                          "a duration such as 90s",
		"advance 0s":                                         "a duration such as 90s",
		"advance 1000h":                                      "up to 744h",
		"up --karpenter 0.37":                                "valid choices: v1.15.2",
		"run --cluster kind --node-image A:B:C":              `--node-image "A:B:C" is not the name of an image`,
		"run --cluster kind --node-image=--rm":               `--node-image "--rm" is not the name of an image`,
		"run --cluster kind --binaries .":                    "--binaries is for local clusters, and --cluster is kind",
		"run --cluster kind --prebuilt":                      "--prebuilt is for --node-image build",
		"run --binaries . --prebuilt":                        "choose one",
		"run --binaries .":                                   "is not a control plane:\netcd does not run",
		"run --kubeconfig x":                                 "--kubeconfig is for existing clusters, and --cluster is local",
		"run --cluster existing":                             "needs --kubeconfig FILE",
		"run --cluster existing --kubeconfig x":              "--kubeconfig x: open x: no such file",
		"run --cluster existing --karpenter 1.15":            "--karpenter is for local and kind clusters",
		"run --cluster existing -p 2":                        "-p and --keep do not apply",
		"run --cluster existing --keep":                      "-p and --keep do not apply",
		"run --cluster existing --max-nodes 0":               "--max-nodes 0 is out of range",
		"run --cluster existing --wait-limit 1s":             "valid choices: 2m0s to 15m0s",
		"run --cluster existing --audit-log .":               "--audit-log: . is not a regular file",
		"run --cluster existing --metrics-url :8080":         "--metrics-url is not an http or https URL",
		"run --cluster existing --capability metrics":        "valid choices: quick-nodes, simulated-world",
		"run --expect x":                                     "--expect: open x: no such file",
		"run --expect=":                                      "--expect: open : no such file",
		"up --cluster existing":                              "valid choices: local, kind\n",
		"down a --kubeconfig x":                              "give --kubeconfig FILE and no names",
		"check":                                              "give -f PATH",
		"check -f x":                                         "x: no such file or directory",
		"check -f x --set A":                                 "is not of the form NAME=VALUE",
		"check -f x --timezone Mars":                         "valid choices: UTC, Local",
		"check -f x --nodes 0":                               "valid choices: 1 to 1000000",
		"check -f x --format yaml":                           "valid choices: text, json",
		"check -f x --aws-provider 9":                        "valid choices: v1.15.0",
		"rehearse":                                           "give -f PATH: a file, a folder, or - for standard input\ngive --from VERSION\ngive --to VERSION",
		"rehearse -f x --from 1.14 --to 1.15":                "x: no such file or directory",
		"rehearse -f x --from 0.37 --to 1.15":                "--from: Karpenter v0.37 is too old",
		"rehearse -f x --to 1.15 --values y":                 "y: no such file or directory",
		"rehearse --to 1.15 --feature-gates A=true":          `"A" is not a feature gate`,
		"rehearse --at noon":                                 `--at "noon" is not a time`,
		"rehearse --drills drift,none":                       `--drills "drift,none" is not a list of drills`,
		"rehearse --duration 1s":                             "valid choices: 1m to 744h",
		"rehearse --schedule s":                              "give that too",
		"rehearse --boot-time 1h":                            "valid choices: 0s to 14m",
		"rehearse --clock real --ready-time 1s":              "--ready-time needs the virtual clock",
		"rehearse -f a --to-files b c":                       "c could belong to -f or to --to-files",
		"rehearse -f - --to-files -":                         "only one of -f and --to-files",
		"rehearse --spot-prices y":                           "y: no such file or directory",
		"explain":                                            "give -f PATH",
		"explain -f x --format yaml":                         "valid choices: text, json",
		"rehearse --timeout 0s":                              "valid choices: more than 0s",
		"cache clear":                                        `unknown command "clear"`,
		"walk":                                               "Available Commands:",
	} {
		t.Run(line, func(t *testing.T) {
			g, dir := NewWithT(t), t.TempDir()
			t.Chdir(dir)
			t.Setenv(build.CacheVariable, dir)
			code, stdout, stderr := plumbline(t, line)
			g.Expect(code).To(Equal(exitBadInput))
			g.Expect(stderr).To(ContainSubstring(message))
			g.Expect(stdout).To(BeEmpty())
			g.Expect(os.ReadDir(dir)).To(BeEmpty(), "nothing is built or written")
		})
	}
}

func TestList(t *testing.T) {
	g := NewWithT(t)
	_, stdout, _ := plumbline(t, "list --format json")
	g.Expect(stdout).To(MatchJSON(`[
		{"id":"area/long","title":"Long","smoke":false,"labels":["area.long","area","needs:real-kubelet"],"needs":["real-kubelet"]},
		{"id":"area/quick","title":"Quick","smoke":true,"labels":["area.quick","area","smoke"]}]`))
	_, stdout, _ = plumbline(t, "list --suite smoke")
	g.Expect(stdout).To(Equal("area/quick  smoke  Quick\n"))
	_, stdout, _ = plumbline(t, "list --focus long$")
	g.Expect(stdout).To(Equal("area/long    Long\n"))
}

func TestSpecsAtScaleRunOnlyWhenAskedFor(t *testing.T) {
	for flags, selected := range map[string]bool{"--suite all": false, "--suite smoke": false, "--focus ^area/": false, "--suite scale": true, "--focus huge": true} {
		t.Run(flags, func(t *testing.T) {
			code, stdout, _ := plumbline(t, "list "+flags)
			NewWithT(t).Expect(code).To(BeZero(), flags)
			NewWithT(t).Expect(strings.Contains(stdout, "area/huge")).To(Equal(selected), flags)
		})
	}
}

func TestVersion(t *testing.T) {
	code, stdout, _ := plumbline(t, "version")
	g := NewWithT(t)
	g.Expect(code).To(Equal(exitOK))
	g.Expect(stdout).To(MatchRegexp(`^plumbline .*\nKarpenter +v1.15.2.*\nKubernetes +v1.37.2`))
}

func TestRunWithoutGoErrorsTheSmokeSuite(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	t.Setenv(build.CacheVariable, t.TempDir())
	t.Setenv("PATH", t.TempDir())
	code, stdout, stderr := plumbline(t, "run")
	g.Expect(code).To(Equal(exitBroken))
	g.Expect(stderr).To(ContainSubstring("Go, which is not on the PATH"))
	g.Expect(stdout).To(ContainSubstring("0 passed, 0 failed, 1 errored"))
	g.Expect(results.Read("artifacts")).To(HaveField("Specs", ConsistOf(And(HaveField("ID", "area/quick"), HaveField("Status", results.Errored)))))
}

func TestExitCodes(t *testing.T) {
	for name, test := range map[string]struct {
		statuses   []results.Status
		broken     error
		failOnSkip bool
		want       int
	}{
		"nothing failed":         {statuses: []results.Status{results.Passed, results.Skipped, results.KnownIssue}, want: 0},
		"no skip to fail on":     {statuses: []results.Status{results.Passed}, failOnSkip: true, want: 0},
		"a skip to fail on":      {statuses: []results.Status{results.Passed, results.Skipped}, failOnSkip: true, want: 1},
		"a failure and an error": {statuses: []results.Status{results.Failed, results.Errored}, want: 1},
		"only skips":             {statuses: []results.Status{results.Skipped, results.Skipped}, want: 2},
		"an error":               {statuses: []results.Status{results.Passed, results.Errored}, want: 3},
		"a broken run":           {statuses: []results.Status{results.Passed}, broken: errors.New("disk full"), want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			var run results.Run
			for _, status := range test.statuses {
				run.Specs = append(run.Specs, results.Result{Status: status})
			}
			code := exitOK
			if exit, ok := errors.AsType[*exitError](gate{failOnSkip: test.failOnSkip}.outcomeOf(run, test.broken)); ok {
				code = exit.code
			}
			NewWithT(t).Expect(code).To(Equal(test.want), "%+v", test)
		})
	}
}
