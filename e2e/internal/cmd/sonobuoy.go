package cmd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
	"github.com/plumbline/plumbline/e2e/internal/conformance/sonobuoy"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

type sonobuoyFlags struct {
	selectionFlags
	target         targetFlags
	plugin         sonobuoy.Plugin
	binary, output string
	// passed holds the flags that go on to the run.
	passed *pflag.FlagSet
}

func sonobuoyCommand() *cobra.Command {
	var f sonobuoyFlags
	command := &cobra.Command{
		Use:   "sonobuoy",
		Short: "Write a Sonobuoy plugin that runs conformance profiles from inside a cluster",
		Long:  "Sonobuoy writes plugin.yaml, and image.tar with the image that it names. It calls no cluster and no registry.",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return f.write(command.OutOrStdout()) },
	}
	f.declare(command.Flags())
	return command
}

func (f *sonobuoyFlags) declare(flags *pflag.FlagSet) {
	f.passed = pflag.NewFlagSet("", pflag.ContinueOnError)
	f.declareProfile(flags, "core")
	flags.StringVar(&f.plugin.Image, "image", "plumbline.local/plumbline:plugin", "the `name` under which you will push or load the image")
	flags.StringVar(&f.binary, "binary", "", "a static plumbline for Linux, as a `file`, to put in the image (default: this program)")
	flags.StringVar(&f.output, "output", "sonobuoy", "the `folder` to write into")
	ofCluster := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.target.declareExisting(ofCluster)
	ofCluster.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"kubeconfig", "context", "audit-log"}, flag.Name) {
			flag.Usage = strings.TrimPrefix(flag.Usage, "existing: ")
			f.passed.AddFlag(flag)
		}
	})
	flags.AddFlagSet(f.passed)
}

func (f *sonobuoyFlags) write(out io.Writer) error {
	_, profileErr := f.profileSpecs()
	read, optionsErr := f.target.existing.ReadWithoutAccess()
	errs := []error{profileErr, optionsErr}
	if _, err := name.NewTag(f.plugin.Image); err != nil {
		errs = append(errs, fmt.Errorf("--image %q is not the name of an image with a tag", f.plugin.Image))
	}
	definition, archive := filepath.Join(f.output, "plugin.yaml"), filepath.Join(f.output, "image.tar")
	for _, path := range []string{definition, archive} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("%s is in the way; remove it, or give another --output", path))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return badInput(err)
	}
	if err := f.passFlags(read); err != nil {
		return badInput(err)
	}
	content, err := f.plugin.Definition()
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(definition), 0o755)); err != nil {
		return brokenEnvironment(err)
	}
	if err := f.plugin.WriteImage(archive, f.binary); err != nil {
		return blame(err)
	}
	if err := text.WriteFile(definition, content); err != nil {
		return brokenEnvironment(err)
	}
	fmt.Fprintf(out, "push or load %s as %s, and then run:\n  sonobuoy run --plugin %s --timeout 86400 --wait\n", text.Printable(archive), f.plugin.Image, text.Printable(shellescape.Quote(definition)))
	return nil
}

// passFlags keeps secrets out of the plugin, which ends up in a ConfigMap and in Sonobuoy's archive.
func (f *sonobuoyFlags) passFlags(read *existing.Plan) (err error) {
	if address, _ := url.Parse(read.MetricsURL); address.User != nil { // it has been checked
		return errors.New("--metrics-url has a user or a password, which the plugin would publish; leave the flag out, and it asks Karpenter's pod")
	}
	f.plugin.AddFlag("profile", strings.Join(f.profileNames, ","))
	f.passed.VisitAll(func(flag *pflag.Flag) {
		switch value := valueOf(flag); {
		case !flag.Changed || value == "":
		case flag.Name == "node-class":
			f.plugin.AddFile(flag.Name, read.ClassDocument)
		case flag.Name == "node-pool":
			f.plugin.AddFile(flag.Name, read.PoolDocument)
		case flag.Name == "cloud":
			var content []byte
			if content, err = text.ReadFile(value); err == nil && len(content) == 0 {
				err = fmt.Errorf("--cloud %s can be read only once; give a regular file", value)
			}
			f.plugin.AddFile(flag.Name, content)
		default:
			f.plugin.AddFlag(flag.Name, value)
		}
	})
	return err
}

// sonobuoyRunCommand is `run` in the plugin's pod. It hands results back however the run ends, as Sonobuoy would otherwise wait.
func sonobuoyRunCommand() *cobra.Command {
	return &cobra.Command{
		Use: sonobuoy.RunCommand, Hidden: true, DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			pod := sonobuoy.Pod{Results: os.Getenv("SONOBUOY_RESULTS_DIR")}
			if pod.Results == "" {
				return badInput(errors.New("SONOBUOY_RESULTS_DIR is not set, so this is not a Sonobuoy plugin's pod"))
			}
			kubeconfig, failure := pod.WriteKubeconfig()
			if failure == nil {
				var progress bytes.Buffer
				run := []string{"run", "--cluster", environment.TypeExisting, "--kubeconfig", kubeconfig, "--artifacts", pod.Artifacts()}
				if code := execute(command.Context(), append(run, args...), command.OutOrStdout(), io.MultiWriter(command.ErrOrStderr(), &progress)); code != exitOK {
					_, cause, _ := strings.Cut("\n"+progress.String(), "\nplumbline: ")
					failure = errors.New(strings.TrimSpace(fmt.Sprintf("plumbline run exited with %d\n%s", code, cause)))
				}
			}
			return brokenEnvironment(pod.HandBack(failure))
		},
	}
}
