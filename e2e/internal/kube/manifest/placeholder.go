package manifest

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const namePattern = `[A-Za-z_][\w.-]{0,127}`

var (
	placeholderName    = regexp.MustCompile(`^` + namePattern + `$`)
	placeholderPattern = regexp.MustCompile(`\$\{` + namePattern + `\}|<<` + namePattern + `>>`)
	// leadingPlaceholder captures the name of ${NAME}, the default of ${NAME:-default}, and the name of <<NAME>>.
	leadingPlaceholder = regexp.MustCompile(`^(?:\$\{(` + namePattern + `)(:[-=][^{}\n]{0,256})?\}|<<(` + namePattern + `)>>)`)
)

// The braces of ${NAME} would end a value inside YAML's brackets, so the parser sees two of Unicode's noncharacters instead.
const maskOpen, maskClose = "\uFDD0", "\uFDD1"

var unmasker = strings.NewReplacer(maskOpen, "{", maskClose, "}")

func unmask(s string) string {
	if !strings.Contains(s, maskOpen) {
		return s
	}
	return unmasker.Replace(s)
}

// ParseValues reads settings of the form NAME=VALUE. The last one of a name wins.
func ParseValues(settings []string) (map[string]string, error) {
	values := map[string]string{}
	for _, setting := range settings {
		name, value, found := strings.Cut(setting, "=")
		switch {
		case !found || !placeholderName.MatchString(name):
			return nil, fmt.Errorf("--set %q is not of the form NAME=VALUE", name)
		case strings.ContainsAny(value, "\r\n"):
			return nil, fmt.Errorf("the value of --set %s has more than one line; write it on one, as [a, b] or {a: b}", name)
		}
		values[name] = value
	}
	return values, nil
}

// substitute puts in the values that are known as envsubst would, as text, and masks the other placeholders.
func (r *Reader) substitute(content string) (string, error) {
	var out strings.Builder
	copied := 0
	for i := 0; i+1 < len(content); i++ {
		if pair := content[i : i+2]; pair != "${" && pair != "<<" || i+2 == len(content) || content[i+2] == '<' || content[i+2] == '$' {
			continue
		}
		// Each candidate costs a match, so it counts as an entry.
		r.used.entries++
		if r.used.entries > maxEntries {
			return "", errorAt(text.LineAt(content, i), "%w", errTooMany)
		}
		match := leadingPlaceholder.FindStringSubmatch(content[i:])
		if match == nil {
			continue
		}
		value, set := r.Values[match[1]+match[3]]
		switch {
		case set:
		case match[2] != "":
			value = match[2][len(":-"):]
		case match[1] != "":
			value = "$" + maskOpen + match[1] + maskClose
		default:
			value = match[0]
		}
		r.used.bytes += len(value) - len(match[0])
		if r.used.bytes > maxBytes {
			return "", errTooLarge
		}
		out.WriteString(content[copied:i])
		out.WriteString(value)
		copied = i + len(match[0])
		i = copied - 1
	}
	if copied == 0 {
		return content, nil
	}
	out.WriteString(content[copied:])
	return out.String(), nil
}
