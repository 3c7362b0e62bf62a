// Package spec groups what is behind the public Spec and Scenario: the catalog of specs, one attempt at a spec, and the page that lists them.
package spec
