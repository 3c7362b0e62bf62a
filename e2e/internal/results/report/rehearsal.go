package report

// RehearsalFile holds all that a rehearsal found.
const RehearsalFile = "rehearsal.json"

// Rehearsal is what the reports say of a rehearsal as a whole.
type Rehearsal struct {
	// Verdict is one line, and Text all that the command printed.
	Verdict string `json:"verdict"`
	Text    string `json:"text"`
}

// WriteRehearsal replaces [RehearsalFile] in one step. Its first field must be writtenBy, indented by two spaces.
func (f *Folder) WriteRehearsal(content []byte) error { return f.replace(RehearsalFile, content) }
