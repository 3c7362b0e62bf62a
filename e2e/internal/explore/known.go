package explore

import "github.com/plumbline/plumbline/e2e/internal/spec/catalog"

// knownIssues are the upstream bugs that random cases run into, so that a search reports only what is new. Each has a spec of its own.
var knownIssues = []catalog.KnownIssue{
	{Summary: "A bound that leaves a custom label no value crashes Karpenter", Symptom: `invalid argument to Intn`, Race: true},
}
