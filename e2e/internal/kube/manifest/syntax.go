package manifest

import (
	"errors"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

var (
	errNotYAML  = errors.New("this is not valid YAML")
	parserError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
)

// maxSearchedBytes is the largest file that is parsed again and again to find the line of an error.
const maxSearchedBytes = 256 << 10

// syntaxError finds the first line at which the file gives this error. The parser names the start of the enclosing block,
// or no line at all. Version 4 of it names where it stopped, which for a missing colon or bracket is too far down.
func syntaxError(content string, err error) error {
	line, cause := 1, err.Error()
	if parts := parserError.FindStringSubmatch(cause); parts != nil {
		line, _ = strconv.Atoi(parts[1]) // it may give none
		line, cause = max(line, 1), parts[2]
	}
	if strings.HasPrefix(cause, "exceeded max depth") {
		return &Error{Position{Line: line}, errTooDeep}
	}
	lines := strings.SplitAfter(content, "\n")
	if len(content) <= maxSearchedBytes {
		line = 1 + sort.Search(len(lines), func(last int) bool { return firstError(strings.Join(lines[:last+1], "")) == err.Error() })
	} else {
		cause += ", here or further down"
	}
	line = min(line, len(lines))
	if strings.HasPrefix(cause, "unknown anchor") {
		// The name may be a password that begins with a star.
		cause = "an alias has no anchor; quote a value that begins with *"
	}
	switch written := lines[line-1]; {
	case strings.HasPrefix(strings.TrimLeft(written, " "), "\t"):
		cause += "; indent with spaces, not tabs"
	case placeholderPattern.MatchString(unmask(written)):
		cause += "; if the placeholder stands for more than one value, give it with --set or fill it in first"
	}
	return errorAt(line, "%w: %s", errNotYAML, cause)
}

// oddSpace is one that a web page or a chat puts where YAML needs a plain space.
var oddSpace = regexp.MustCompile(`(?m)^[ -]*(?:[\w./-]+: *)?([\x{A0}\x{2000}-\x{200B}\x{202F}\x{3000}])`)

// explainSpaces blames the first such space up to an error, which the parser may notice only further down.
func explainSpaces(content string, err error) error {
	failed, located := errors.AsType[*Error](err)
	at := oddSpace.FindStringSubmatchIndex(content)
	if !located || at == nil || !errors.Is(err, errNotYAML) || text.LineAt(content, at[2]) > failed.Line+1 {
		return err
	}
	return errOddSpace(text.LineAt(content, at[2]), content[at[2]:at[3]])
}

func errOddSpace(line int, space string) error {
	return errorAt(line, "%w: this line has a no-break space or the like (%U), where it needs a plain space", errNotYAML, []rune(space)[0])
}

func firstError(content string) string {
	for decoder := yaml.NewDecoder(strings.NewReader(content)); ; {
		if err := decoder.Decode(new(yaml.Node)); err != nil {
			return err.Error()
		}
	}
}
