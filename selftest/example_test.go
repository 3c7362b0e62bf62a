package selftest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestExampleRunsInAModuleOfItsOwn(t *testing.T) {
	const plumbline = "github.com/plumbline/plumbline"
	m := newMachine(t)
	checkout, err := filepath.Abs("..")
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(os.CopyFS(m.dir, os.DirFS(filepath.Join(checkout, "examples", "own-specs")))).To(Succeed())
	for _, args := range [][]string{
		{"mod", "init", "example.com/platform"},
		{"mod", "edit", "-replace", plumbline + "=" + checkout},
		{"get", plumbline + "@v0.0.0"},
		{"mod", "tidy"},
		{"build", "-o", "platform", "."},
	} {
		command := exec.Command("go", args...)
		command.Dir = m.dir
		output, err := command.CombinedOutput()
		m.Expect(err).NotTo(HaveOccurred(), "go %s: %s", args, output)
	}

	m.shell(0, "./platform run")
	m.Expect(m.results()).To(ConsistOf(And(HaveField("ID", "platform/change-freeze"), HaveField("Status", "passed"))))
	for _, report := range []string{"junit.xml", "summary.md", "report.html"} {
		m.Expect(m.read(report)).To(ContainSubstring("change-freeze"), report)
	}
}
