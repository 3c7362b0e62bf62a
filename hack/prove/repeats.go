package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/samber/lo"
)

// series is the smoke suite, run several times in a row.
type series struct {
	name string
	runs int
	// busy keeps every core occupied meanwhile.
	busy bool
}

var repeats = []series{{"idle", 66, false}, {"busy", 34, true}}

func proveRepeats(ctx context.Context, p plumbline, selected *regexp.Regexp) error {
	smoke, err := p.list[listedSpec](ctx, "--suite=smoke")
	rows := lo.Filter(repeats, func(s series, _ int) bool { return selected.MatchString(s.name) })
	if err != nil || len(rows) == 0 {
		return cmp.Or(err, errNoRow)
	}
	if err := p.warm(ctx); err != nil {
		return err
	}
	printHead("Machine", "Runs", "Passed", "Time of a run")
	for _, s := range rows {
		err = errors.Join(err, s.runAll(ctx, p, lo.Map(smoke, func(spec listedSpec, _ int) string { return spec.ID })))
	}
	return err
}

func (s series) runAll(ctx context.Context, p plumbline, specs []string) error {
	ctx, done := context.WithCancel(ctx)
	defer done()
	for range lo.Ternary(s.busy, runtime.GOMAXPROCS(0), 0) {
		go spin(ctx)
	}
	var times []float64
	var flakes []error
	for i := range s.runs {
		r := &run{folder: filepath.Join("artifacts", "repeats", fmt.Sprint(s.name, "-", i+1)), flags: []string{"--suite=smoke"}, specs: specs}
		if err := cmp.Or(p.run(ctx, r), ctx.Err()); err != nil {
			return err
		}
		times = append(times, r.seconds)
		flakes = append(flakes, lo.Compact(lo.Map(specs, func(spec string, _ int) error { return r.expect(spec, "passed") }))...)
	}
	attempts := s.runs * len(specs)
	printRow(s.name, fmt.Sprint(s.runs), fmt.Sprintf("%d of %d", attempts-len(flakes), attempts), seconds(slices.Min(times))+" to "+seconds(slices.Max(times)))
	return errors.Join(flakes...)
}

func spin(ctx context.Context) {
	for ctx.Err() == nil {
		continue
	}
}
