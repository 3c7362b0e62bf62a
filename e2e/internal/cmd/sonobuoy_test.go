package cmd

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
)

func TestThePluginHasNoSecretOfTheUsers(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "all.yaml")
	g.Expect(os.WriteFile(path, []byte(`{apiVersion: v1, kind: Secret, stringData: {key: hunter2}}
---
{apiVersion: a/v1, kind: NodeClass, spec: {role: mine}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, spec: {weight: 7}}`), 0o600)).To(Succeed())
	var f sonobuoyFlags
	f.declare(pflag.NewFlagSet("", pflag.ContinueOnError))
	g.Expect(f.passed.Parse([]string{"--node-class", path, "--node-pool", path})).To(Succeed())
	read, err := f.target.existing.ReadWithoutAccess()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(f.passFlags(read)).To(Succeed())
	g.Expect(f.plugin.Definition()).To(And(ContainSubstring("mine"), ContainSubstring("weight"), Not(ContainSubstring("hunter2"))))

	read.Options = existing.Options{MetricsURL: "https://me:hunter2@example.com/metrics"}
	g.Expect(f.passFlags(read)).To(MatchError(And(ContainSubstring("has a user or a password"), Not(ContainSubstring("hunter2")))))
}
