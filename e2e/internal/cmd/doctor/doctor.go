// Package doctor checks a machine, or a user's cluster, for what a run needs.
package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/site"
	"github.com/plumbline/plumbline/e2e/internal/kindcluster"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

// Level says how much a finding matters.
type Level string

// The levels. Only Missing stops a run.
const (
	OK      Level = "ok"
	Note    Level = "note"
	Missing Level = "MISSING"
)

// Finding is one line of the report. What is missing comes with its remedy.
type Finding struct {
	Level Level
	Text  string
}

func found(level Level, format string, args ...any) Finding {
	return Finding{level, fmt.Sprintf(format, args...)}
}

// Examine checks a site that has not been surveyed.
func Examine(ctx context.Context, s *site.Site) []Finding {
	switch {
	case s.Kind != nil:
		return examineKind(ctx, s.Kind)
	case s.Existing != nil:
		return examineExisting(ctx, s)
	}
	if err := s.Survey(ctx, io.Discard); err != nil {
		return []Finding{found(Missing, "%v", err)}
	}
	backlog, err := s.Local.Binaries.Backlog(s.Local.Order)
	findings := append(examineBuilds(ctx, backlog, err), found(OK, "cores and memory for %d clusters at a time", s.Clusters))
	if s.OnAWS() {
		findings = append(findings, found(OK, "the AWS provider %s, with Karpenter core %s; its AWS is simulated, so it needs no account", s.Karpenter, s.Core))
	}
	return findings
}

func examineKind(ctx context.Context, k *site.Kind) []Finding {
	var parts build.KindParts
	if k.NodeImage != kindcluster.BuiltImage {
		parts.NodeImage = k.NodeImage
	}
	backlog, err := parts.Backlog(k.Order)
	findings := examineBuilds(ctx, backlog, err)
	switch err := build.CheckNodeImageTools(); {
	case err == nil:
		findings = append(findings, found(OK, "mmdebstrap, for --node-image build"))
	case backlog.Debian:
		findings = append(findings, found(Missing, "%v", err))
	default:
		findings = append(findings, found(Note, "%v", err))
	}

	host, err := kindcluster.InspectHost(ctx)
	if err != nil {
		return append(findings, found(Missing, "%v", err))
	}
	findings = append(findings,
		found(OK, "Docker %s, on cgroup v%s", host.ServerVersion, host.CgroupVersion),
		found(OK, "cores, memory and inotify instances for %d clusters at a time", host.Capacity()))
	if dropped := kindcluster.DroppedCapabilities(); len(dropped) > 0 {
		findings = append(findings, found(Note, "this machine lacks the Linux capability %s; if Docker refuses --privileged for that, nodes run with the others", strings.Join(dropped, ", ")))
	}
	if parts.NodeImage != "" && docker.HasImage(ctx, parts.NodeImage) {
		findings = append(findings, found(OK, "the node image %s", parts.NodeImage))
	} else if parts.NodeImage != "" {
		findings = append(findings, found(Note, "the node image %s is yet to be pulled; --node-image build needs no registry", parts.NodeImage))
	}
	return findings
}

func examineExisting(ctx context.Context, s *site.Site) []Finding {
	if err := s.Survey(ctx, io.Discard); err != nil {
		return []Finding{found(Missing, "%v", err)}
	}
	findings := []Finding{found(OK, "Kubernetes %s, with Karpenter %s and the provider %s", s.Kubernetes, s.Karpenter, s.Provider)}
	for _, c := range capability.All() {
		if s.Lacks.Supports(c) {
			findings = append(findings, found(OK, "%s", c))
		} else {
			findings = append(findings, found(Note, "specs that need %s are skipped: %s", c, s.Lacks[c]))
		}
	}
	return findings
}
