package build

import (
	"context"
	_ "embed"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Covdata is Go's tool for reading coverage. It lies beside a Karpenter that was built with that.
const Covdata = "covdata"

//go:embed cover.go.txt
var coverFlusher string

// withCoverage makes a controller count the statements of the core and of its provider, and write the counts when it gets SIGUSR1.
func withCoverage(r recipe, source provider.Source) recipe {
	main, prepare := scratchModule+"/karpenter", r.prepare
	r.programs = map[string]string{"karpenter": main, Covdata: "cmd/covdata"}
	// Unless main is counted too, the program cannot write its counters while it runs.
	r.flags = []string{"-cover", "-covermode=atomic", "-coverpkg=" + strings.Join(lo.Uniq([]string{main, release.KarpenterModule + "/pkg/...", r.module + "/pkg/..."}), ",")}
	r.name, r.sourceDigest = r.name+"-cover", digestOf(string(r.sourceDigest), coverFlusher, strings.Join(r.flags, " "))
	r.prepare = func(ctx context.Context, s *scratch) error {
		if err := prepare(ctx, s); err != nil {
			return err
		}
		return addToMain(s, source, "plumbline_cover.go", coverFlusher)
	}
	return r
}
