package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

var (
	removedAPI          = newRule("removed-api", Error, "")
	removedKarpenterAPI = newRule("removed-api", Error, "api/served-versions")
	unknownAPI          = newRule("unknown-api", Error, "")
	invalidField        = newRule("invalid-field", Error, "")
	neverReady          = newRule("never-ready", Error, "provisioning/skips-unready-pool")
	unreadableFile      = newRule("unreadable-file", Error, "")

	_ = register(analyzer{order: 10, run: eachObject(func(_ *pass, s *subject) []Finding { return append(refusals(s), unready(s)...) })})
)

const refused = "the API server refuses the object"

// refusals turns the API server's answer into findings.
func refusals(s *subject) (findings []Finding) {
	if s.Unserved != nil {
		return []Finding{unserved(s)}
	}
	for _, invalid := range s.Errors {
		d := details{strings.TrimPrefix(invalid.Path+": "+invalid.Problem, ": "), refused, "give it a value that the schema allows"}
		switch {
		case invalid.Suggestion != "":
			d.message += "; did you mean " + invalid.Suggestion + "?"
			d.fix = "rename it to " + invalid.Suggestion
		case invalid.Missing:
			d.fix = "add it"
		case invalid.Unknown:
			d.fix = "remove it, or move it to where it belongs"
		}
		if invalid.Unknown {
			d.consequence = "kubectl refuses the object, and a client that is not strict drops the field"
		}
		findings = append(findings, invalidField.on(s.Object, invalid.Path, d))
	}
	return findings
}

// unready turns the controller's answer into findings.
func unready(s *subject) (findings []Finding) {
	rule, consequence := neverReady, "the API server accepts the NodePool, but it never turns Ready and launches no node"
	switch s.Kind.Kind {
	case ec2NodeClass.Kind:
		rule, consequence = rule.shownBy("aws/nodeclass-not-ready"), "the API server accepts the EC2NodeClass, but its NodePools launch no node"
	case "NodeOverlay":
		rule, consequence = rule.shownBy("overlay/conflict"), "the API server accepts the NodeOverlay, but Karpenter does not apply it"
	}
	for _, invalid := range s.Unready {
		findings = append(findings, rule.on(s.Object, invalid.Path, details{
			invalid.Path + ": " + invalid.Problem, consequence, cmp.Or(prefixed("rename it to ", invalid.Suggestion), "correct it, or remove it"),
		}))
	}
	return findings
}

func unreadableFiles(broken []*manifest.Error) (findings []Finding) {
	for _, err := range broken {
		findings = append(findings, unreadableFile.at(err.Position, "", details{message: err.Cause.Error(), consequence: "it cannot be applied, and what it holds is not checked", fix: "correct it, or pass --exclude if it is no manifest"}))
	}
	return findings
}

func unserved(s *subject) Finding {
	d := details{message: s.Unserved.Problem, consequence: refused}
	instead := ""
	if !s.Unserved.Instead.Empty() {
		instead = admission.APIName(s.Unserved.Instead)
	}
	if !s.Unserved.Removed {
		d.fix = cmp.Or(prefixed("write ", instead), "correct its apiVersion and kind, or choose a release that serves it")
		return unknownAPI.on(s.Object, "apiVersion", d)
	}
	d.message += cmp.Or(prefixed("; its successor is ", instead), "; it has no successor")
	d.fix = cmp.Or(prefixed("rewrite it as ", instead), "remove the object")
	if crd.IsKarpenters(s.Kind.Group) {
		d.fix = fmt.Sprintf("%s, whose fields differ, and check it again", d.fix)
		return removedKarpenterAPI.on(s.Object, "apiVersion", d)
	}
	return removedAPI.on(s.Object, "apiVersion", d)
}

// prefixed is empty if s is.
func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}
