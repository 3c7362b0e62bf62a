package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// ReadYAML returns the root of a user's one-document file, or nil if the file is empty.
// A node keeps its line and its text, where a number would turn version 1.10 into 1.1.
func ReadYAML(path string) (*yaml.Node, error) {
	document, err := DecodeYAML[yaml.Node](path)
	if document == nil {
		return nil, err
	}
	return document.Content[0], nil
}

// DecodeYAML is [ReadYAML] into a type, which must have each of the file's fields.
func DecodeYAML[T any](path string) (*T, error) {
	content, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	var document T
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	err = decoder.Decode(&document)
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for {
		// An editor or a generator may end the file with a separator.
		var further yaml.Node
		if err := decoder.Decode(&further); errors.Is(err, io.EOF) {
			return &document, nil
		} else if err != nil || further.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("%s has more than one YAML document", path)
		}
	}
}
