package local

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyGatesThatAreOfferedAreTurnedOff(t *testing.T) {
	g, program := NewWithT(t), filepath.Join(t.TempDir(), apiServer)
	g.Expect(os.WriteFile(program, []byte(`#!/bin/sh
echo 'kube:DetectCacheInconsistency=true|false (BETA - default=true)'
echo 'kube:WatchList=true|false (BETA - default=true)'
echo '--peer-ca-file string   If set and the UnknownVersionInteroperabilityProxy feature gate is enabled'
`), 0o700)).To(Succeed())
	g.Expect(withoutHousekeeping(t.Context(), program)).To(HaveExactElements("--feature-gates=DetectCacheInconsistency=false"))
}
