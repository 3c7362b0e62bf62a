// Package coverage merges the coverage profiles of a run's attempts.
package coverage

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// File is the merged profile in the artifacts folder.
const File = "cover.out"

// Profile says of each block of statements whether it has run. The zero value is empty.
type Profile struct {
	// reached goes by a profile's line without its count, as in "pkg/file.go:10.2,12.3 2".
	reached map[string]bool
}

// Add merges a profile in the format of go test, and returns how many blocks it is the first to reach.
func (p *Profile) Add(profile string) (fresh int) {
	if p.reached == nil {
		p.reached = map[string]bool{}
	}
	for line := range strings.Lines(profile) {
		block, count, _ := strings.CutLast(strings.TrimSpace(line), " ")
		if before, listed := p.reached[block]; !before && (!listed || count != "0") && block != "mode:" && block != "" {
			p.reached[strings.Clone(block)] = count != "0"
			fresh += lo.Ternary(count == "0", 0, 1)
		}
	}
	return fresh
}

// Statements counts those that have run, and all.
func (p *Profile) Statements() (reached, all int) {
	for block, ran := range p.reached {
		_, size, _ := strings.CutLast(block, " ")
		statements, _ := strconv.Atoi(size) // covdata wrote it
		all, reached = all+statements, reached+lo.Ternary(ran, statements, 0)
	}
	return reached, all
}

// Bytes returns the profile as go tool cover reads it.
func (p *Profile) Bytes() []byte {
	content := []byte("mode: set\n")
	for _, block := range slices.Sorted(maps.Keys(p.reached)) {
		content = fmt.Appendln(content, block, lo.Ternary(p.reached[block], 1, 0))
	}
	return content
}
