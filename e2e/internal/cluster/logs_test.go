package cluster

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestEachSaveHasOnlyWhatIsNew(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	c := &stub{logs: []string{filepath.Join(dir, KarpenterLog), filepath.Join(dir, AuditLog)}}
	logs, saved := LogsOf(c), map[string]string{}
	grow := func(to string) {
		for _, path := range c.logs {
			g.Expect(os.WriteFile(path, []byte(to), 0o644)).To(Succeed())
		}
	}
	save := func(name string, content func(io.Writer) error) error {
		var copied strings.Builder
		err := content(&copied)
		saved[name] = copied.String()
		return err
	}

	grow("one ")
	full := errors.New("the disk is full")
	karpenter, err := logs.Save(func(string, func(io.Writer) error) error { return full })
	g.Expect(err).To(MatchError(full))
	g.Expect(string(karpenter)).To(Equal("one "), "a verdict may rest on it")

	grow("one two")
	g.Expect(logs.Karpenter(t.Context())).To(BeEquivalentTo("two"))
	g.Expect(logs.Save(save, AuditLog)).To(BeEquivalentTo("two"))
	g.Expect(saved).To(Equal(map[string]string{KarpenterLog: "two"}))
	g.Expect(logs.Karpenter(t.Context())).To(BeEmpty())
}
