// Prove reruns the tables of docs/evidence.md with a plumbline that is built, and exits with 1 if a row does not hold.
//
//	prove PLUMBLINE regressions|mutants|peer|repeats [REGEX]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/samber/lo"
)

const usage = "usage: prove PLUMBLINE regressions|mutants|peer|repeats [a regular expression for the rows]"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := prove(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "prove:", err)
		os.Exit(1)
	}
}

func prove(ctx context.Context, args []string) error {
	table := map[string]func(context.Context, plumbline, *regexp.Regexp) error{
		"regressions": proveRegressions, "mutants": proveMutants, "peer": provePeer, "repeats": proveRepeats,
	}[lo.NthOrEmpty(args, 1)]
	if table == nil || len(args) > 3 {
		return errors.New(usage)
	}
	rows, err := regexp.Compile(lo.NthOrEmpty(args, 2))
	if err != nil {
		return err
	}
	return table(ctx, plumbline(args[0]), rows)
}

var errNoRow = errors.New("no row matches")

func printHead(titles ...string) {
	printRow(titles...)
	fmt.Println(strings.Repeat("|---", len(titles)) + "|")
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
