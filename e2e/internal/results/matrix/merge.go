package matrix

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

// searchDepth reaches shards that were downloaded into a folder each, with their default path inside it.
const searchDepth = 4

// Sources are what a grid is made of: the records of shards, and the folders of single runs.
type Sources struct{ Records, Runs []string }

// Find looks in a folder, or else below it.
func Find(dir string) (found Sources) {
	found.search(dir, searchDepth)
	return found
}

func (s *Sources) search(dir string, depth int) {
	if results.IsRunFolder(dir) {
		s.Runs = append(s.Runs, dir)
		return
	}
	if records := recordPaths(dir); len(records) > 0 {
		s.Records = append(s.Records, records...)
		return
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed holds nothing
	for _, entry := range entries {
		if depth > 0 && !entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			s.search(filepath.Join(dir, entry.Name()), depth-1)
		}
	}
}

// Merged is a grid, and the faults of the files that it had to do without.
type Merged struct {
	report.Grid
	Damage []error
}

// Merge refuses shards that do not belong together, and sources of which none can be read.
func Merge(sources Sources) (Merged, error) {
	var m Merged
	var records []Record
	for _, path := range distinct(sources.Records) {
		if record, err := readRecord(path); err != nil {
			m.Damage, m.Gaps = append(m.Damage, err), append(m.Gaps, filepath.Base(path)+" cannot be read")
		} else {
			records = append(records, record)
		}
	}
	if err := checkTogether(records); err != nil {
		return m, errors.Join(append(m.Damage, err)...)
	}
	if len(records) > 0 {
		m.addShards(records)
	}
	for _, dir := range distinct(sources.Runs) {
		m.addRun(dir)
	}
	if len(m.Columns) == 0 {
		return m, errors.Join(append(m.Damage, errors.New("there is nothing to make a grid of"))...)
	}
	return m, nil
}

// distinct drops the paths that lead to the same file as an earlier one.
func distinct(paths []string) []string { return lo.UniqBy(paths, realPath) }

func realPath(path string) string {
	absolute, _ := filepath.Abs(path)
	target, _ := filepath.EvalSymlinks(absolute)
	return lo.CoalesceOrEmpty(target, absolute, path)
}

func checkTogether(records []Record) error {
	var errs []error
	for i, record := range records {
		twin := slices.IndexFunc(records[:i], func(other Record) bool { return other.Shard == record.Shard })
		if difference := records[0].Plan.differenceFrom(record.Plan); difference != "" {
			errs = append(errs, fmt.Errorf("%s and %s are of different plans: %s", records[0].path, record.path, difference))
		} else if twin >= 0 {
			errs = append(errs, fmt.Errorf("%s and %s are both shard %s; leave one out", records[twin].path, record.path, record.shard()))
		}
	}
	return errors.Join(errs...)
}

func (m *Merged) addShards(records []Record) {
	plan := records[0].Plan
	for index := 1; index <= plan.Shards; index++ {
		cells, shard := plan.Share(index), Shard{index, plan.Shards}
		record, found := lo.Find(records, func(r Record) bool { return r.Shard == index })
		if !found && len(cells) == 0 {
			m.Gaps = append(m.Gaps, fmt.Sprintf("shard %s is missing; it has no cell", shard))
		}
		for _, cell := range cells {
			column := cell.missing(fmt.Sprintf("shard %s is missing", shard))
			if found {
				var err error
				if column, err = record.column(cell); err != nil {
					m.Damage = append(m.Damage, err)
				}
			}
			m.Columns = append(m.Columns, column)
			if column.Missing != "" {
				m.Gaps = append(m.Gaps, fmt.Sprintf("cell %s: %s", cell.Name, column.Missing))
			}
		}
	}
	if builds := lo.UniqBy(records, func(r Record) string { return r.Build }); len(builds) > 1 {
		m.Notes = append(m.Notes, fmt.Sprintf("Shards %s and %s were run by different builds of plumbline", builds[0].shard(), builds[1].shard()))
	}
}

func (m *Merged) addRun(dir string) {
	if slices.ContainsFunc(m.Columns, func(c report.Column) bool { return c.Folder != "" && realPath(c.Folder) == realPath(dir) }) {
		return
	}
	name := filepath.Base(realPath(dir))
	run, err := results.ReadValid(dir)
	var proof receipt
	if err == nil {
		// A cell may be named without its shard, and have broken after its specs passed.
		if proof, err = readReceipt(dir); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		m.Damage, m.Gaps = append(m.Damage, err), append(m.Gaps, fmt.Sprintf("the results in %s cannot be read", name))
		return
	}
	if len(run.Specs) == 0 {
		m.Gaps = append(m.Gaps, fmt.Sprintf("the results in %s have no spec", name))
	}
	m.Columns = append(m.Columns, report.Column{Run: run, Folder: dir, Broken: lo.Ternary(run.Started.Equal(proof.Started), proof.Broken, "")})
}
