package cmd

import (
	"errors"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/rehearse"
)

func TestARehearsalWithNoPoolIsNeverAllWell(t *testing.T) {
	g := NewWithT(t)
	writeManifests(t)
	const line = "rehearse --from 1.15 --to 1.15 --artifacts out -f "
	code, stdout, stderr := plumbline(t, line+"template.yaml")
	g.Expect(code).To(Equal(exitBadInput))
	g.Expect(stdout + stderr).To(ContainSubstring("template.yaml:2: unrendered-template"))
	g.Expect("out").NotTo(BeADirectory())

	for range 2 {
		code, stdout, stderr = plumbline(t, line+"error.yaml")
		g.Expect(code).To(Equal(exitBadInput), stderr)
		g.Expect(stdout).To(And(ContainSubstring("error.yaml:1: CronJob: removed-api"), ContainSubstring("Verdict: there is no NodePool to run")))
		g.Expect(contentOf(t, "out/rehearsal.json")).To(ContainSubstring(`"verdict": "nothing-ran"`))
	}

	g.Expect(os.WriteFile("out/rehearsal.json", []byte("mine"), 0o644)).To(Succeed())
	_, _, stderr = plumbline(t, line+"error.yaml")
	g.Expect(stderr).To(ContainSubstring("a rehearsal.json that plumbline did not write"))
	g.Expect(contentOf(t, "out/rehearsal.json")).To(Equal("mine"))
}

func TestRehearseExitCodes(t *testing.T) {
	g := NewWithT(t)
	g.Expect(outcomeOfRehearsal(rehearse.Same, nil)).To(Succeed())
	g.Expect(outcomeOfRehearsal(rehearse.Different, nil)).To(Succeed())
	for verdict, code := range map[rehearse.Verdict]int{rehearse.Worse: exitFailed, rehearse.NothingRan: exitBadInput, rehearse.Inconclusive: exitBroken} {
		t.Run(string(verdict), func(t *testing.T) {
			g := NewWithT(t)
			exit, _ := errors.AsType[*exitError](outcomeOfRehearsal(verdict, nil))
			g.Expect(exit).To(Equal(&exitError{code: code}), string(verdict))
		})
	}
}
