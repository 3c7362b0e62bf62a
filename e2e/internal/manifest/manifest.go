// Package manifest reads Kubernetes manifests as people keep them, and remembers the line of every field. It never writes a file.
package manifest

import (
	"fmt"
	"io"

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
