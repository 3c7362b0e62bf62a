// Package cmd has plumbline's commands: their flags, output and exit codes.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
)

// Main runs the command in os.Args, and exits.
func Main() {
	worker.ServeIfWorker()
	log.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Ctrl-C also ends the reader of a pipe such as `| tee`. Writing to it must not end the program before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "plumbline",
		Short:         "The conformance suite for Karpenter",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand(), checkCommand(), rehearseCommand(), explainCommand(), exploreCommand(), matrixCommand(), sonobuoyCommand(), sonobuoyRunCommand(), listCommand(), diffCommand(), reportCommand(), upCommand(), advanceCommand(), downCommand(), cacheCommand(), doctorCommand(), versionCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	exit, decided := errors.AsType[*exitError](err)
	if !decided {
		// Cobra refused the command line.
		exit = &exitError{exitBadInput, fmt.Errorf("%w\n\n%s", err, strings.TrimSpace(command.UsageString()))}
	}
	if exit.cause != nil {
		fmt.Fprintln(stderr, "plumbline:", exit.cause)
	}
	return exit.code
}
