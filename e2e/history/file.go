package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const schemaVersion = 1

// header is a history file's first line. Each further line is a [Record], in the order of arrival.
type header struct {
	SchemaVersion int       `json:"schemaVersion"`
	Start         time.Time `json:"start"`
	// Records tells a whole file from one that was cut off between two lines.
	Records      int    `json:"records"`
	Unaudited    bool   `json:"unaudited,omitempty"`
	Shared       bool   `json:"shared,omitempty"`
	Virtual      bool   `json:"virtualClock,omitempty"`
	Release      string `json:"release,omitempty"`
	UpgradedFrom string `json:"upgradedFrom,omitempty"`
}

// Write stores the history as JSON lines.
func (h *History) Write(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	if err := encoder.Encode(header{SchemaVersion: schemaVersion, Start: h.Start, Records: len(h.records), Unaudited: h.Unaudited, Shared: h.Shared, Virtual: h.Virtual, Release: h.Release, UpgradedFrom: h.UpgradedFrom}); err != nil {
		return err
	}
	for _, record := range h.records {
		if err := encoder.Encode(record.unpacked()); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// Read loads what [History.Write] stored. From a damaged file it returns the records before the damage, and an error.
func Read(r io.Reader) (*History, error) {
	decoder := json.NewDecoder(text.Decode(r))
	var head header
	if err := decoder.Decode(&head); errors.Is(err, io.EOF) {
		return New(time.Time{}), errors.New("not a history: it is empty")
	} else if err != nil {
		return New(time.Time{}), fmt.Errorf("not a history: %w", err)
	}
	h := New(head.Start)
	h.Unaudited, h.Shared, h.Virtual, h.Release, h.UpgradedFrom = head.Unaudited, head.Shared, head.Virtual, head.Release, head.UpgradedFrom
	if head.SchemaVersion == 0 {
		return h, errors.New("not a history: its first line has no schemaVersion")
	}
	if head.SchemaVersion != schemaVersion {
		return h, fmt.Errorf("the history has schemaVersion %d, and this plumbline reads %d", head.SchemaVersion, schemaVersion)
	}
	for len(h.records) < head.Records {
		var record Record
		err := decoder.Decode(&record)
		if err == nil {
			err = record.check()
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return h, fmt.Errorf("the history is damaged after %d of its %d records: %w", len(h.records), head.Records, err)
		}
		h.Append(record)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return h, fmt.Errorf("the history goes on after the %d records that its first line announces", head.Records)
	}
	return h, nil
}

// check refuses what is JSON and yet no record. One of a type that a later plumbline added passes.
func (r Record) check() error {
	switch {
	case r == Record{}:
		return errors.New("the next line is not a record")
	case r.Change != nil:
		return json.Unmarshal(r.Change.Object, &Common{})
	}
	return nil
}
