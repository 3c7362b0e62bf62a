package selftest

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestARehearsalFindsTheBlockersAndKeepsSecrets(t *testing.T) {
	m := newMachineForAWS(t)
	manifests, err := filepath.Abs("testdata/rehearsal.yaml")
	m.Expect(err).NotTo(HaveOccurred())
	session := m.start("rehearse", "-f", manifests, "--from", "1.15", "--to", "1.15", "--artifacts", "artifacts")
	m.Eventually(session.Exited).WithTimeout(3 * patience).Should(BeClosed())
	stdout, stderr := m.finish(session, 0)

	for _, line := range []string{
		`instance types after +1 m7g.2xlarge +1 m7g.2xlarge\n`,
		`on both, the budget nodes "0" \(.*rehearsal.yaml:17\) of NodePool own keeps 1 node from replacement: own-old\n`,
		`nodes removed +1 Expired +1 Expired\n`,
		`on both, PodDisruptionBudget own/held blocks the drain of 1 node until the grace period of 3h ends: own-old\n`,
		`on both, Karpenter deleted 1 pod of Deployment own/held without an eviction\n`,
		`on both, Pod own/lone is permanently lost`,
		`Verdict: no difference`,
	} {
		m.Expect(stdout).To(MatchRegexp(line))
	}
	m.Expect(m.read("report.html")).To(ContainSubstring("<figure"))
	m.Expect(m.clusters()).To(BeEmpty())

	const secret = "open-sesame"
	m.Expect(stdout + stderr).NotTo(ContainSubstring(secret))
	m.Expect(fs.WalkDir(os.DirFS(filepath.Join(m.dir, "artifacts")), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			m.Expect(m.read(path)).NotTo(ContainSubstring(secret), path)
		}
		return err
	})).To(Succeed())
}
