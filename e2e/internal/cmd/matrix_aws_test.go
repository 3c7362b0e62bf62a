package cmd

import (
	"cmp"
	"context"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e"
)

var _ = e2e.Register(e2e.Spec{ID: "aws/own", Title: "Own", Needs: []e2e.Capability{e2e.SimulatedAWS}, Run: func(context.Context, *e2e.Scenario) {}})

var awsCheckoutFiles = map[string]string{"aws/go.mod": "module github.com/aws/karpenter-provider-aws\n", "aws/cmd/controller/main.go": "package main\n"}

func TestMatrixPlansTheAWSProvidersReleases(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, awsCheckoutFiles)
	g.Expect(cellNames(t, "--provider aws")).To(Equal([]string{
		"aws-v1.15.0-on-v1.37.2-local-smoke", "aws-v1.14.4-on-v1.36.7-local-smoke", "aws-v1.12.0-on-v1.35.11-local-smoke",
		"aws-v1.8.2-on-v1.35.11-local-smoke", "aws-v1.6.2-on-v1.35.11-local-smoke", "aws-v1.0.8-on-v1.35.11-local-smoke",
	}))
	g.Expect(cellNames(t, "--provider aws --karpenter ./aws --focus own")).To(ConsistOf("aws-checkout-aws-on-v1.37.2-local-focus"))
}

func TestEqualVersionsOfTwoProvidersStayApart(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, map[string]string{"m.yaml": "cells:\n- karpenter: 1.8.2\n- {karpenter: 1.8.2, provider: aws}\n"})
	cells := listedCells(t, "--file m.yaml --suite all")
	g.Expect(cells).To(HaveExactElements(
		And(HaveField("Name", "v1.8.2-on-v1.35.11-local-all"), HaveField("Provider", "kwok")),
		And(HaveField("Name", "aws-v1.8.2-on-v1.35.11-local-all"), HaveField("Provider", "aws"), HaveField("Specs", BeNumerically(">", cells[0].Specs)))))
	for _, flags := range []string{"", "--cluster kind --node-image build"} {
		t.Run(cmp.Or(flags, "no flags"), func(t *testing.T) {
			g := NewWithT(t)
			cells = listedCells(t, "--file m.yaml "+flags)
			g.Expect(lo.Intersect(cells[0].Cache, cells[1].Cache)).NotTo(ContainElement(ContainSubstring("v1.8.2")), flags)
		})
	}

	plumbline(t, "matrix --file m.yaml --suite all")
	g.Expect(os.ReadFile("artifacts/matrix/grid.md")).To(And(
		ContainSubstring("\n| 1.8.2 | 1.35.11"), ContainSubstring("\n| AWS 1.8.2<br><sub>core 1.8.0</sub> | 1.35.11"), Not(ContainSubstring("❓"))))
}

func TestMatrixChecksValuesByTheCellsProvider(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, lo.Assign(checkoutFiles, awsCheckoutFiles, map[string]string{"m.yaml": `cells:
- {provider: gcp, karpenter: 0.1}
- {provider: aws, karpenter: 0.37}
- {provider: aws, karpenter: ./fork}
- {provider: aws, upgradeFrom: 1.5}
- {karpenter: ./aws}
- {focus: ^aws/}
`}))
	code, _, stderr := plumbline(t, "matrix --file m.yaml")
	g.Expect(code).To(Equal(exitBadInput))
	g.Expect(stderr).NotTo(ContainSubstring("m.yaml:2: karpenter"))
	for _, complaint := range []string{
		`m.yaml:2: provider: "gcp" is not available; valid choices: kwok, aws`, "m.yaml:3: karpenter: AWS provider v0.37 is too old",
		"m.yaml:4: karpenter: .* takes --provider kwok", "m.yaml:5: upgradeFrom: unknown AWS provider version",
		"m.yaml:6: karpenter: .* takes --provider aws", "m.yaml:7: focus: .* take --provider aws",
	} {
		g.Expect(stderr).To(MatchRegexp(complaint))
	}
}

func TestVersionAndDoctorNameTheAWSProviderAndItsCore(t *testing.T) {
	g := NewWithT(t)
	onBareMachine(t, "")
	_, stdout, _ := plumbline(t, "version")
	g.Expect(stdout).To(ContainSubstring("\nAWS provider  v1.15.0 (core v1.15.0), v1.14.4 (core v1.14.3)"))
	_, stdout, _ = plumbline(t, "doctor --provider aws --karpenter 1.14 --cluster local")
	g.Expect(stdout).To(ContainSubstring("the AWS provider v1.14.4, with Karpenter core v1.14.3"))
}
