package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

const refused = "the API server refuses the object"

// refusals words the cluster's answer.
func refusals(s *subject) (findings []Finding) {
	if s.Unserved != nil {
		return []Finding{unserved(s)}
	}
	for _, fault := range s.Faults {
		says := words{strings.TrimPrefix(fault.Path+": "+fault.Problem, ": "), refused, "give it a value that the schema allows"}
		switch {
		case fault.Meant != "":
			says.message += "; did you mean " + fault.Meant + "?"
			says.fix = "rename it to " + fault.Meant
		case fault.Unknown:
			says.fix = "remove it, or move it to where it belongs"
		}
		if fault.Unknown {
			says.consequence = "kubectl refuses the object, and a client that is not strict drops the field"
		}
		findings = append(findings, invalidField.on(s.Object, fault.Path, says))
	}
	return findings
}

func unserved(s *subject) Finding {
	says := words{message: s.Unserved.Problem, consequence: refused}
	instead := ""
	if !s.Unserved.Instead.Empty() {
		instead = admission.APIName(s.Unserved.Instead)
	}
	if !s.Unserved.Removed {
		says.fix = cmp.Or(prefixed("write ", instead), "correct its apiVersion and kind, or choose a release that serves it")
		return unknownAPI.on(s.Object, "apiVersion", says)
	}
	says.message += cmp.Or(prefixed("; its successor is ", instead), "; it has no successor")
	says.fix = cmp.Or(prefixed("rewrite it as ", instead), "remove the object")
	if crd.IsKarpenters(s.Kind.Group) {
		says.fix = fmt.Sprintf("%s, whose fields differ, and check it again", says.fix)
		return removedKarpenterAPI.on(s.Object, "apiVersion", says)
	}
	return removedAPI.on(s.Object, "apiVersion", says)
}

// prefixed is empty if s is.
func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}
