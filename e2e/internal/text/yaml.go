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
	content, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	err = decoder.Decode(&document)
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case !errors.Is(decoder.Decode(&yaml.Node{}), io.EOF):
		return nil, fmt.Errorf("%s has more than one YAML document", path)
	}
	return document.Content[0], nil
}
