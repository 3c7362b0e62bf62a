package selftest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func TestARehearsalFindsTheBlockersAndKeepsSecrets(t *testing.T) {
	m := newMachineForAWS(t)
	manifests, err := filepath.Abs("testdata/rehearsal.yaml")
	m.Expect(err).NotTo(HaveOccurred())
	session := m.start("rehearse", "-f", manifests, "--from", "1.15", "--to", "1.15", "--artifacts", "artifacts")
	m.Eventually(session.Exited).WithTimeout(3 * patience).Should(BeClosed())
	stdout, stderr := m.finish(session, 0)

	for _, line := range []string{
		`instance types after +1 m7g.2xlarge +same\n`,
		`on both, the budget nodes "0" \(.*rehearsal.yaml:17\) of NodePool own keeps 1 node from replacement: own-old\n`,
		`nodes removed +1 Expired +same\n`,
		`the last gone after +3h`,
		`on both, PodDisruptionBudget own/held blocks the drain of 1 node until the grace period of 3h ends: own-old\n`,
		`on both, Karpenter deleted 1 pod of Deployment own/held without an eviction\n`,
		`on both, Pod own/lone is permanently lost`,
		`^Verdict: no difference`,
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

func (m *machine) onTestdata(code int, args ...string) string {
	for i, arg := range args {
		if strings.HasPrefix(arg, "testdata/") {
			args[i] = lo.Must(filepath.Abs(arg))
		}
	}
	session := m.start(append(args, "--at", "2026-12-29T12:00:00Z")...)
	m.Eventually(session.Exited).WithTimeout(3 * patience).Should(BeClosed())
	stdout, _ := m.finish(session, code)
	return stdout
}

func TestARehearsedChangeWaitsForItsWindowAndKeepsAVolumeInItsZone(t *testing.T) {
	m := newMachineForAWS(t)
	stdout := m.onTestdata(1, "rehearse", "-f", "testdata/change/old.yaml", "--to-files", "testdata/change/new.yaml", "--spot-prices", "testdata/change/spot.json", "--duration", "20m", "--artifacts", "artifacts")
	m.Expect(stdout).To(ContainSubstring("worse, in the change: times that StatefulSet own/db lost all its pods"))
	// The window opens at 17:00. The replacement then boots, loses its startup taint, and takes a pod that needs a minute to end and 10 s to detach.
	m.Expect(stdout).To(MatchRegexp(`the change removes 1 node of a fleet of 1 within 5h[23]m, and evicts 1 pod, of StatefulSet own/db\n`))
	m.Expect(stdout).To(ContainSubstring("the fleet then costs $14,600 a month, and $14,600 without the change (us-east-1 list prices, your spot prices)"),
		"only the volume keeps the p5 from the cheaper zone")
	m.Expect(stdout).To(MatchRegexp(`in 20m, new \(v[\d.]+\) removes 0 nodes, evicts 0 pods and costs \$6.67,`))
	m.Expect(m.read("report.html")).To(ContainSubstring("<svg"))
}

func TestExplainNamesWhatHoldsEachNode(t *testing.T) {
	m := newMachineForAWS(t)
	stdout := m.onTestdata(0, "explain", "-f", "testdata/export.yaml")
	for node, hold := range map[string]string{
		"unready":   `PodDisruptionBudget shop/web: .* 1 of 2 pods are ready(?s:.*?)Karpenter says: .*shop/web`,
		"annotated": `Pod shop/report-x7k2p: it has the annotation`,
		"busy":      `NodePool apps .* a pod last came or went 10m ago`,
		"full":      `NodePool apps .* there is nothing to gain`,
		"stuck":     `PodDisruptionBudget shop/ledger: .* no terminationGracePeriod`,
		"daytime":   `the budget nodes "0", .* until Tue 29 Dec 17:00 UTC`,
		"managed":   `Node ip-managed: it has no NodeClaim`,
	} {
		m.Expect(stdout).To(MatchRegexp(`(?m)^ip-%s .*held by:\n  %s`, node, hold))
	}
	m.Expect(stdout).To(MatchRegexp(`ip-annotated .*\n(  .*\n)*  Karpenter says: Node is nominated`), "the blocked drain's pod is planned for the first Node by name")
	m.Expect(stdout).To(And(MatchRegexp(`ip-idle .* Karpenter removes it as Empty`), Not(ContainSubstring("caveat")), Not(ContainSubstring("stand-in"))))
	m.Expect(m.clusters()).To(BeEmpty())
}
