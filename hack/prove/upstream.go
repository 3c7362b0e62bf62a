package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
)

const upstreamRelease = "v1.15.2"

var onKind = []string{"--cluster=kind", "--node-image=build", "--karpenter=" + upstreamRelease}

// runUpstream returns the report of each row's spec. Upstream runs its specs one after the other on one cluster.
// As they mostly wait, they are spread over a few clusters here.
func (p plumbline) runUpstream(ctx context.Context, folder string, rows []pairing) (_ map[string]types.SpecReport, err error) {
	if folder, err = filepath.Abs(folder); err != nil {
		return nil, err
	}
	suite := filepath.Join(folder, "disruption.test")
	if err := buildUpstream(ctx, suite); err != nil {
		return nil, fmt.Errorf("building upstream's suite: %w", err)
	}
	shards := lo.PartitionBy(rows, func(row pairing) string { return lo.Ternary(row.timeout, row.theirs, fmt.Sprint(row.area == "drift")) })
	exports := make([]string, len(shards))
	for i := range shards {
		name := fmt.Sprintf("peer-%d-%d", os.Getpid(), i)
		if exports[i], err = output(p.command(ctx, append([]string{"up", "--name=" + name}, onKind...)...)); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, p.command(context.WithoutCancel(ctx), "down", name).Run()) }()
	}
	reports := make([][]types.SpecReport, len(shards))
	var group errgroup.Group
	for i, shard := range shards {
		group.Go(func() (err error) {
			reports[i], err = runShard(ctx, suite, exports[i], filepath.Join(folder, fmt.Sprint("shard-", i)), shard)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	ran := lo.Reject(lo.Flatten(reports), func(r types.SpecReport, _ int) bool { return r.State == types.SpecStateSkipped })
	return lo.SliceToMap(rows, func(row pairing) (string, types.SpecReport) {
		report, _ := lo.Find(ran, func(r types.SpecReport) bool { return strings.HasSuffix(r.FullText(), row.theirs) })
		return row.theirs, report
	}), nil
}

// buildUpstream compiles the suite where its module lies, with the dependencies that the release pins.
func buildUpstream(ctx context.Context, suite string) error {
	download, err := output(exec.CommandContext(ctx, "go", "mod", "download", "-json", "sigs.k8s.io/karpenter@"+upstreamRelease))
	if err != nil {
		return err
	}
	var module struct{ Dir string }
	if err := json.Unmarshal([]byte(download), &module); err != nil {
		return err
	}
	// These are the flags of Karpenter's own build, so the two share their compiled packages.
	build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-trimpath", "-gcflags=all=-dwarf=false", "-o", suite, "./test/suites/disruption")
	build.Dir, build.Env = module.Dir, append(build.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	_, err = output(build)
	return err
}

// shardScript deletes the node class that plumbline up makes, as the suite wants a cluster without any.
const shardScript = `eval "$1" && shift && kubectl delete kwoknodeclass default && exec "$@"`

func runShard(ctx context.Context, suite, exports, prefix string, rows []pairing) ([]types.SpecReport, error) {
	log, err := os.Create(prefix + ".log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if err := os.RemoveAll(prefix + ".json"); err != nil {
		return nil, err
	}
	focus := strings.Join(lo.Map(rows, func(row pairing, _ int) string { return regexp.QuoteMeta(row.theirs) + "$" }), "|")
	cmd := exec.CommandContext(ctx, "sh", "-c", shardScript, "sh", exports, suite, "-ginkgo.v", "-ginkgo.no-color", "-ginkgo.focus="+focus, "-ginkgo.json-report="+prefix+".json")
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Dir(prefix), log, log
	// A failed spec is in the report.
	runErr := cmd.Run()
	var reports []types.Report
	content, err := os.ReadFile(prefix + ".json")
	if err == nil {
		err = json.Unmarshal(content, &reports)
	}
	if err != nil {
		return nil, fmt.Errorf("upstream's suite left no report; see %s: %w", log.Name(), errors.Join(runErr, err))
	}
	return lo.FlatMap(reports, func(r types.Report, _ int) []types.SpecReport { return r.SpecReports }), nil
}
