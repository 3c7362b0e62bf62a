package results

// RehearsalFile holds all that a rehearsal found.
const RehearsalFile = "rehearsal.json"

// Rehearsal is what the reports say of a rehearsal as a whole.
type Rehearsal struct {
	// Verdict is one line, and Text all that the command printed.
	Verdict string `json:"verdict"`
	Text    string `json:"text"`
}
