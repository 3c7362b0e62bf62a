package manifest

import (
	"errors"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	errNotYAML  = errors.New("this is not valid YAML")
	parserError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
)

// maxSearchedBytes is the largest file that is parsed again and again to find the line of an error.
const maxSearchedBytes = 256 << 10

// syntaxError finds the line at fault. The parser names the start of the enclosing block, or no line at all.
func syntaxError(content string, err error) error {
	line, cause := 1, err.Error()
	if parts := parserError.FindStringSubmatch(cause); parts != nil {
		line, _ = strconv.Atoi(parts[1]) // it may give none
		line, cause = max(line, 1), parts[2]
	}
	if strings.HasPrefix(cause, "exceeded max depth") {
		return &Error{Position{Line: line}, errTooDeep}
	}
	lines := strings.Count(content, "\n") + 1
	if len(content) <= maxSearchedBytes {
		split := strings.SplitAfter(content, "\n")
		line = 1 + sort.Search(lines, func(last int) bool { return firstError(strings.Join(split[:last+1], "")) == err.Error() })
	} else {
		cause += ", here or further down"
	}
	line = min(line, lines)
	if strings.HasPrefix(cause, "unknown anchor") {
		// The name may be a password that begins with a star.
		cause = "an alias has no anchor; quote a value that begins with *"
	}
	switch written := lineOf(content, line); {
	case strings.HasPrefix(strings.TrimLeft(written, " "), "\t"):
		cause += "; indent with spaces, not tabs"
	case placeholder.MatchString(unmask(written)):
		cause += "; if the placeholder stands for more than one value, give it with --set or fill it in first"
	}
	return errorAt(line, "%w: %s", errNotYAML, cause)
}

func firstError(content string) string {
	for decoder := yaml.NewDecoder(strings.NewReader(content)); ; {
		if err := decoder.Decode(new(yaml.Node)); err != nil {
			return err.Error()
		}
	}
}

func lineOf(content string, number int) string {
	for line := range strings.Lines(content) {
		if number--; number == 0 {
			return line
		}
	}
	return ""
}
