package text

import (
	"bytes"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// ReadJSON loads a file that plumbline wrote. If it is malformed, the error names the line, and the field if there is one.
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
		return value, fmt.Errorf("reading %s: %w", path, err)
	}
	if err = json.Unmarshal(content, &value); err == nil {
		return value, nil
	}
	line := func(offset int64) int { return 1 + bytes.Count(content[:min(int(offset), len(content))], []byte("\n")) }
	// Only the second version of the package says where a value of any type went wrong.
	located := jsonv2.Unmarshal(content, new(T), json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", line(syntax.Offset), err)
	} else if wrong, ok := errors.AsType[*jsonv2.SemanticError](located); ok && wrong.JSONPointer != "" {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("found a JSON %s, where a value of type %s belongs", mismatch.Value, mismatch.Type)
		}
		err = fmt.Errorf("line %d: field %s: %w", line(wrong.ByteOffset), strings.ReplaceAll(string(wrong.JSONPointer[1:]), "/", "."), err)
	}
	return value, fmt.Errorf("%s is not plumbline's, or is damaged: %w", path, err)
}
