// Package doctor has the findings of `plumbline doctor`, and its checks of the cache and of Go.
package doctor

import "fmt"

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

// Found makes a finding.
func Found(level Level, format string, args ...any) Finding {
	return Finding{level, fmt.Sprintf(format, args...)}
}
