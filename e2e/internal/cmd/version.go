package cmd

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print plumbline's version, and the versions that it can run, the default first",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			version := "(devel)"
			if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
				version = info.Main.Version
			}
			awsReleases := lo.Map(release.AWS.Versions(), func(version string, _ int) string {
				return fmt.Sprintf("%s (core %s)", version, release.AWS.KnownCore(version))
			})
			_, err := fmt.Fprintf(command.OutOrStdout(),
				"plumbline     %s, %s, %s/%s\nKarpenter     %s\nKubernetes    %s\nAWS provider  %s\nkwok          %s\nkind          %s\nHelm          %s\n",
				version, runtime.Version(), runtime.GOOS, runtime.GOARCH, strings.Join(release.KarpenterVersions(), ", "),
				strings.Join(release.KubernetesVersions(), ", "), strings.Join(awsReleases, ", "), release.Kwok, release.Kind, release.Helm)
			return brokenEnvironment(err)
		},
	}
}
