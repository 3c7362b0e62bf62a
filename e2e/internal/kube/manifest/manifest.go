// Package manifest reads Kubernetes manifests as people keep them, and remembers the line of every field. It never writes a file.
package manifest

import (
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// Input is all that was read, in the order of the files.
type Input struct {
	Objects      []Object
	Placeholders []Placeholder
	LeftOut      []Omission
}

// Position is a line of a file.
type Position struct {
	File string `json:"file"`
	// Line counts from 1. It is 0 for a file as a whole.
	Line int `json:"line"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Unwanted is the reason for leaving out a kind that [Reader.Wanted] does not choose.
const Unwanted = "no schema for its kind"

// Omission is something that was skipped.
type Omission struct {
	Position
	// Object is like "Secret shop/token", and empty for anything but an object.
	Object string `json:"object,omitempty"`
	Reason string `json:"reason"`
	// Routine says that it is of no interest, as most of what a repository holds is not.
	Routine bool `json:"-"`
}

// Error is input that cannot be read. It quotes nothing of the input, which may be a Secret.
type Error struct {
	Position
	Cause error
}

func (e *Error) Error() string {
	if e.File == "" && e.Line > 0 {
		return fmt.Sprintf("line %d: %v", e.Line, e.Cause)
	}
	return fmt.Sprintf("%s: %v", e.Position, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// errorAt leaves the file to [fileError].
func errorAt(line int, format string, args ...any) error {
	return &Error{Position{Line: line}, fmt.Errorf(format, args...)}
}

// Reader gathers the objects of several files, within the limits for all of them. Every error is the input's fault.
type Reader struct {
	Stdin io.Reader
	// Values fill placeholders, by name.
	Values map[string]string
	// Wanted chooses the documents to keep. The others are left out, and so is every Secret.
	Wanted func(Object) bool
	Input
	used usage
}

// ReadPlain reads a file of one document that is not a Kubernetes object, such as a chart's values. Unset placeholders stay as written.
func ReadPlain(path string, values map[string]string) (Object, error) {
	r := &Reader{Values: values}
	if path == "-" {
		return Object{}, errors.New("standard input is for manifests; name a file")
	}
	loaded, err := r.Load(path)
	if err != nil {
		return Object{}, err
	}
	documents, err := r.Documents(loaded)
	switch {
	case err != nil:
		return Object{}, err
	case len(documents) == 0:
		return Object{Position: Position{File: path}, root: &yaml.Node{Kind: yaml.MappingNode}}, nil
	case len(documents) > 1:
		return Object{}, &Error{documents[1].Position, errors.New("expected one YAML document, and a second begins here")}
	case documents[0].root.Kind != yaml.MappingNode:
		return Object{}, &Error{documents[0].Position, errors.New("expected a mapping")}
	}
	return documents[0], nil
}

// Parse returns the documents that are not empty, exactly as written: placeholders stay, and no kind is left out.
// Its errors name a line but no file.
func Parse(content string) ([]Object, error) {
	return new(Reader).Documents(File{Content: content})
}

// Finish fills the placeholders that are left, and returns all that was kept.
func (r *Reader) Finish() (Input, error) {
	if err := r.fillPlaceholders(); err != nil {
		return Input{}, err
	}
	for i := range r.Objects {
		r.markForeignPlaceholders(&r.Objects[i])
	}
	return r.Input, nil
}
