package cmd

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print plumbline's version, and the versions that it can run, the default first",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintf(table, "plumbline\t%s, %s, %s/%s\nKarpenter\t%s\nKubernetes\t%s\n", ownVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH,
				strings.Join(release.Core().Versions(), ", "), strings.Join(release.KubernetesVersions(), ", "))
			for _, p := range providers.All() {
				if product := p.Product(); product.EmbedsCore() {
					releases := lo.Map(product.Releases, func(r release.Release, _ int) string { return r.Version + " (core " + r.Core + ")" })
					fmt.Fprintf(table, "%s\t%s\n", product.Name, strings.Join(releases, ", "))
				}
			}
			fmt.Fprintf(table, "kwok\t%s\nkind\t%s\nHelm\t%s\n", release.Kwok, release.Kind, release.Helm)
			return brokenEnvironment(table.Flush())
		},
	}
}

func ownVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
