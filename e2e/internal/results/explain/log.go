package explain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// boilerplate are the fields of Karpenter's log lines that say nothing about what it decided.
var boilerplate = []string{
	"level", "time", "logger", "caller", "message", "commit", "reconcileID",
	"controller", "controllerGroup", "controllerKind", "name", "namespace", "stacktrace",
}

// logAbout returns Karpenter's errors, and its log lines that name one of the objects, leaving out repeats.
func logAbout(log []byte, start time.Time, objects []history.Ref) []string {
	names := lo.SliceToMap(objects, func(ref history.Ref) (string, bool) { return ref.Name, true })
	var lines []string
	var previous string
	number := 0
	for raw := range bytes.Lines(log) {
		number++
		var entry struct {
			Level, Message string
			Time           time.Time
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal(raw, &entry) != nil || json.Unmarshal(raw, &fields) != nil {
			continue
		}
		words := []string{entry.Message}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if !slices.Contains(boilerplate, key) {
				words = append(words, key+"="+unquote.Replace(string(fields[key])))
			}
		}
		line := strings.Join(words, " ")
		named := slices.ContainsFunc(strings.FieldsFunc(line, separatesNames), func(word string) bool { return names[word] })
		if (named || entry.Level == "ERROR") && line != previous {
			previous = line
			lines = append(lines, fmt.Sprintf("%7s  karpenter.log:%d  %s", seconds(entry.Time.Sub(start)), number, text.Line(line, lineWidth)))
		}
	}
	return lines
}

var unquote = strings.NewReplacer(`"name":`, "", `\"`, "", `"`, "")

func separatesNames(r rune) bool { return strings.ContainsRune(" =,:/{}[]()", r) }
