// Package manifest reads Kubernetes manifests as people keep them, and remembers the line of every field. It never writes a file.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Source says what to read.
type Source struct {
	// Paths are files and folders. "-" is Stdin.
	Paths []string
	Stdin io.Reader
	// Values fill placeholders, by name.
	Values map[string]string
	// Wanted chooses the kinds to return. The others are left out, and so is every Secret.
	Wanted func(schema.GroupVersionKind) bool
}

// Input is all that was read, in the order of the files.
type Input struct {
	Objects  []Object
	StandIns []StandIn
	LeftOut  []Omission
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

// Unwanted is the reason for leaving out a kind that [Source.Wanted] does not choose.
const Unwanted = "no schema for its kind"

// Omission is something that was passed over.
type Omission struct {
	Position
	// Object is like "Secret shop/token", and empty for what is no object.
	Object string `json:"object,omitempty"`
	Reason string `json:"reason"`
}

// Error is input that cannot be read. It quotes nothing of the input, which may be a Secret.
type Error struct {
	Position
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Position, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// errorAt leaves the file to [reader.parse].
func errorAt(line int, format string, args ...any) error {
	return &Error{Position{Line: line}, fmt.Errorf(format, args...)}
}

// reader holds what spans files.
type reader struct {
	Source
	Input
	used usage
}

// ReadPlain reads a file of one document that is no Kubernetes object, such as a chart's values. Unset placeholders stay as written.
func ReadPlain(path string, values map[string]string) (Object, error) {
	r := &reader{Source: Source{Values: values}}
	if path == "-" {
		return Object{}, errors.New("standard input is for manifests; name a file")
	}
	loaded, err := r.loadFile(path)
	if err != nil {
		return Object{}, fileError(path, err)
	}
	documents, err := r.documentsOf(loaded)
	if err != nil {
		return Object{}, fileError(path, blameTemplate(loaded.content, err))
	}
	switch documents = slices.DeleteFunc(documents, func(n node) bool { return n.isNull() }); {
	case len(documents) == 0:
		return Object{Position: Position{File: path}, root: node{kind: mapping}}, nil
	case len(documents) > 1:
		return Object{}, fileError(path, errorAt(documents[1].line, "a second document begins here, and the file must have one"))
	case documents[0].kind != mapping:
		return Object{}, fileError(path, errorAt(documents[0].line, "this is no mapping of keys to values"))
	}
	return Object{Position: Position{path, documents[0].line}, root: documents[0]}, nil
}

// Read reads a source. Every error is the input's fault.
func Read(source Source) (Input, error) {
	r := &reader{Source: source}
	// Every file is measured before any is parsed, so that too much input is refused at once.
	files, err := r.load()
	if err != nil {
		return Input{}, err
	}
	for _, file := range files {
		if err := r.parse(file); err != nil {
			return Input{}, err
		}
	}
	if err := r.fillStandIns(); err != nil {
		return Input{}, err
	}
	return r.Input, nil
}
