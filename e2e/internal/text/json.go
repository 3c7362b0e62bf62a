package text

import (
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// ReadJSON loads a file that plumbline wrote.
func ReadJSON[T any](path string) (value T, _ error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return value, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return value, err
	}
	defer file.Close()
	content, err := io.ReadAll(Decode(file))
	if err != nil {
		return value, err
	}
	if value, err = ParseJSON[T](content, json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false)); err != nil {
		return value, fmt.Errorf("%s is not plumbline's, or is damaged: %w", path, err)
	}
	return value, nil
}

// ParseJSON decodes a value. Its error names the line, and the field if there is one.
func ParseJSON[T any](content []byte, options ...jsonv2.Options) (value T, _ error) {
	err := jsonv2.Unmarshal(content, &value, options...)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return value, fmt.Errorf("line %d: %w", LineAt(string(content), int(syntax.ByteOffset)), syntax.Err)
	}
	wrong, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok || wrong.JSONPointer == "" {
		return value, err
	}
	cause := cmp.Or(wrong.Err, fmt.Errorf("found a JSON %s, expected %s", wrong.JSONKind, wrong.GoType))
	field := strings.ReplaceAll(string(wrong.JSONPointer[1:]), "/", ".")
	return value, fmt.Errorf("line %d: field %s: %w", LineAt(string(content), int(wrong.ByteOffset)), field, cause)
}
