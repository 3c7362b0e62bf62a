package history_test

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/history"
)

func TestResavedFileIsReadWholeOrRefused(t *testing.T) {
	g := NewWithT(t)
	content, err := os.ReadFile("testdata/v1.jsonl")
	g.Expect(err).NotTo(HaveOccurred())
	stored := string(content)
	h, err := history.Read(strings.NewReader("\ufeff" + strings.ReplaceAll(stored, "\n", "\r\n\r\n")))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(h.Records()).To(HaveLen(7))

	_, headless, _ := strings.Cut(stored, "\n")
	for damaged, complaint := range map[string]string{
		stored + stored: "goes on after the 7 records",
		headless:        "its first line has no schemaVersion",
		strings.Replace(stored, "\n", "\nnull\n", 1):       "after 0 of its 7 records: the next line is not a record",
		strings.Replace(stored, "drifting", "dr\xeeft", 1): "after 2 of its 7 records",
	} {
		t.Run(complaint, func(t *testing.T) {
			g := NewWithT(t)
			_, err := history.Read(strings.NewReader(damaged))
			g.Expect(err).To(MatchError(ContainSubstring(complaint)))
		})
	}
}

func TestFileSaysWhetherItsClockWasVirtual(t *testing.T) {
	for _, virtual := range []bool{false, true} {
		t.Run(strconv.FormatBool(virtual), func(t *testing.T) {
			g, h := NewWithT(t), history.New(time.Now())
			h.Virtual = virtual
			var file strings.Builder
			g.Expect(h.Write(&file)).To(Succeed())
			g.Expect(strings.Contains(file.String(), `"virtualClock"`)).To(Equal(virtual))
			g.Expect(history.Read(strings.NewReader(file.String()))).To(HaveField("Virtual", virtual))
		})
	}
}
