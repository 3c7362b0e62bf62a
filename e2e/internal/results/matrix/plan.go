// Package matrix plans many runs, deals them out to shards, notes which are done, and gathers their results into a grid.
package matrix

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// Cell is one run of a matrix.
type Cell struct {
	// Name is also that of its folder.
	Name  string `json:"name"`
	Shard int    `json:"shard"`
	Test
	// Selection says how the specs were chosen.
	Selection string `json:"selection"`
	// Seconds is a rough sum of its specs' times.
	Seconds int `json:"seconds"`
}

// Test is all that a cell's results depend on, apart from the build of plumbline.
type Test struct {
	Karpenter   string           `json:"karpenter"`
	Kubernetes  string           `json:"kubernetes"`
	UpgradeFrom results.Versions `json:"upgradeFrom,omitzero"`
	// Sources is a digest of the checkout, if Karpenter is one.
	Sources      string   `json:"sources,omitempty"`
	Cluster      string   `json:"cluster"`
	Provider     string   `json:"provider"`
	NodeImage    string   `json:"nodeImage,omitempty"`
	Prebuilt     bool     `json:"prebuilt,omitempty"`
	VirtualClock bool     `json:"virtualClock,omitempty"`
	Repeat       int      `json:"repeat"`
	Specs        []string `json:"specs"`
}

// Plan is all cells of a matrix, each dealt to one of its shards.
type Plan struct {
	Shards int    `json:"shards"`
	Cells  []Cell `json:"cells"`
}

// Shard is the I-th of N.
type Shard struct{ Index, Count int }

// maxShards is far beyond any useful split; it catches a slip before memory does.
const maxShards = 1000

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// ParseShard reads I/N.
func ParseShard(input string) (Shard, error) {
	before, after, _ := strings.Cut(strings.TrimSpace(input), "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	if errors.Join(indexErr, countErr) != nil || index < 1 || index > count || count > maxShards {
		return Shard{}, fmt.Errorf("%q is not a shard; valid choices: I/N, such as 2/3, with I from 1 to N and N up to %d", input, maxShards)
	}
	return Shard{index, count}, nil
}

// Estimate adds up what the specs take, with an allowance for each one's reset.
func Estimate(specs []catalog.Spec, repeat int) int {
	const reset = 10 * time.Second
	return repeat * int(lo.SumBy(specs, func(spec catalog.Spec) time.Duration { return spec.Takes + reset }).Seconds())
}

// Distribute makes a plan of the cells that no other covers, and names them. The longest goes first, each to the shard that has least to do.
// It also returns each planned cell's position among those given.
func Distribute(cells []Cell, shards int) (plan Plan, positions []int) {
	plan.Shards = shards
	taken := map[string]int{}
	for i, cell := range cells {
		covers := func(other Cell) bool { return other.covers(cell.Test) }
		exceeds := func(other Cell) bool { return covers(other) && len(other.Specs) > len(cell.Specs) }
		if slices.ContainsFunc(cells[:i], covers) || slices.ContainsFunc(cells[i+1:], exceeds) {
			continue
		}
		cell.Name = cell.describe()
		if !cell.VirtualClock && slices.ContainsFunc(cells, func(other Cell) bool { return other.VirtualClock && other.describe() == cell.Name }) {
			cell.Name += "-real-clock"
		}
		if taken[cell.Name]++; taken[cell.Name] > 1 {
			cell.Name += fmt.Sprint("-", taken[cell.Name])
		}
		plan.Cells, positions = append(plan.Cells, cell), append(positions, i)
	}
	longestFirst := lo.Range(len(plan.Cells))
	slices.SortStableFunc(longestFirst, func(a, b int) int { return cmp.Compare(plan.Cells[b].Seconds, plan.Cells[a].Seconds) })
	loads := make([]int, shards)
	for _, i := range longestFirst {
		lightest := slices.Index(loads, slices.Min(loads))
		plan.Cells[i].Shard = lightest + 1
		// Even a cell that skips everything counts, so that as many shards as cells get one each.
		loads[lightest] += 1 + plan.Cells[i].Seconds
	}
	return plan, positions
}

// Share returns the cells of one shard.
func (p Plan) Share(index int) []Cell {
	return lo.Filter(p.Cells, func(cell Cell, _ int) bool { return cell.Shard == index })
}

func (t Test) covers(other Test) bool {
	hasAll := lo.Every(t.Specs, other.Specs)
	t.Specs = other.Specs
	return hasAll && t.digest() == other.digest()
}

// digest goes by what a checkout holds and not by where it is, which may differ between the machines of two shards.
func (t Test) digest() string {
	if t.Sources != "" {
		t.Karpenter = ""
	}
	content, _ := json.Marshal(t) // it has nothing that JSON lacks
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

var (
	validName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)
	notInName = regexp.MustCompile(`[^a-z0-9.]+`)
)

func (c Cell) describe() string {
	const longestFolder = 40
	karpenter := c.Karpenter
	if c.Sources != "" {
		karpenter = "checkout " + lo.Substring(filepath.Base(karpenter), 0, longestFolder)
	}
	step := func(from, to string) string { return strings.Join(lo.Compact([]string{from, to}), " to ") }
	selection, _, _ := strings.Cut(c.Selection, " ")
	words := []string{step(c.UpgradeFrom.Karpenter, karpenter), "on", step(c.UpgradeFrom.Kubernetes, c.Kubernetes), c.Cluster, selection}
	if providers.Named(c.Provider) != providers.Default() {
		words = slices.Insert(words, 0, c.Provider)
	}
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(strings.Join(words, " ")), "-"), "-")
}

// differenceFrom says how two plans differ, or is empty if they do not.
func (p Plan) differenceFrom(other Plan) string {
	switch {
	case p.Shards != other.Shards:
		return fmt.Sprintf("plan.shards is %d in one and %d in the other", p.Shards, other.Shards)
	case len(p.Cells) != len(other.Cells):
		return fmt.Sprintf("plan.cells has %d in one and %d in the other", len(p.Cells), len(other.Cells))
	}
	for i, a := range p.Cells {
		switch b := other.Cells[i]; {
		case a.Name != b.Name:
			return fmt.Sprintf("plan.cells.%d is %s in one and %s in the other", i, a.Name, b.Name)
		case !slices.Equal(a.Specs, b.Specs):
			return fmt.Sprintf("plan.cells.%d (%s) has other specs", i, a.Name)
		case a.Sources != b.Sources:
			return fmt.Sprintf("plan.cells.%d (%s) has other sources in its checkout", i, a.Name)
		case a.Shard != b.Shard || a.digest() != b.digest():
			return fmt.Sprintf("plan.cells.%d (%s) has another shard, or other releases or flags", i, a.Name)
		}
	}
	return ""
}
