package results

// RehearsalFile holds all that a rehearsal found.
const RehearsalFile = "rehearsal.json"

// Rehearsal is what the reports say of a rehearsal as a whole.
type Rehearsal struct {
	// Verdict is one line, and Text all that the command printed.
	Verdict string `json:"verdict"`
	Text    string `json:"text"`
	// Sections are the same, with charts. Earlier releases of plumbline wrote none.
	Sections []Section `json:"sections,omitempty"`
}

// Section is a part of a rehearsal's report. Its table comes before its lines.
type Section struct {
	// Title is empty for what follows the verdict.
	Title string `json:"title,omitempty"`
	// Tone is [Failed] for a harm, and [Errored] for a doubt.
	Tone Status `json:"tone,omitempty"`
	// Folded says that it is shown only on request, where a report can do that.
	Folded  bool     `json:"folded,omitempty"`
	Columns []string `json:"columns,omitempty"`
	Rows    []Row    `json:"rows,omitempty"`
	// Note goes right below the table.
	Note   string   `json:"note,omitempty"`
	Charts []Chart  `json:"charts,omitempty"`
	Lines  []string `json:"lines,omitempty"`
}

// Row has a value for each side. To is empty where they are the same.
type Row struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to,omitempty"`
}

// Chart is a figure over time, on each side.
type Chart struct {
	Title string `json:"title"`
	// Unit is "$", "%" or empty.
	Unit    string  `json:"unit,omitempty"`
	Seconds float64 `json:"seconds"`
	From    []Point `json:"from"`
	To      []Point `json:"to"`
}

// Point is a second, and the value from then until the next.
type Point [2]float64
