package rehearse

import (
	"encoding/json"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

// The files in testdata are a real rehearsal's, trimmed. They must open, unchanged, in every later release.
func TestAStoredRehearsalLosesNoField(t *testing.T) {
	g := NewWithT(t)
	stored, err := os.ReadFile("testdata/" + results.RehearsalFile)
	g.Expect(err).NotTo(HaveOccurred())
	var result Result
	g.Expect(json.Unmarshal(stored, &result)).To(Succeed())
	g.Expect(result.marshal()).To(MatchJSON(stored))

	stored, err = os.ReadFile("testdata/results.json")
	g.Expect(err).NotTo(HaveOccurred())
	run, err := results.ReadValid("testdata")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(run)).To(MatchJSON(stored))
}
