package clock

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestStep(t *testing.T) {
	const day = 24 * time.Hour
	for name, test := range map[string]struct{ quiet, left, want time.Duration }{
		"just after a write":         {0, day, shortestStep},
		"some time after":            {64 * time.Second, day, time.Second},
		"deep in a rest":             {time.Hour, day, longestStride},
		"towards the end of a rest":  {day, 5 * time.Minute, longestStep},
		"never beyond the deadline":  {day, time.Second, time.Second},
		"nor beyond one that is due": {0, time.Millisecond, time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(step(test.quiet, test.left, false)).To(Equal(test.want)) })
	}
	NewWithT(t).Expect([]time.Duration{step(0, day, true), step(10*time.Minute, day, true)}).To(Equal([]time.Duration{coarseness * shortestStep, longestStride}), "on a coarse clock")
}

func TestOnlyNewsEndsARest(t *testing.T) {
	entry := func(verb, resource string) string {
		return `{"verb":"` + verb + `","user":{"username":"karpenter"},"objectRef":{"resource":"` + resource + `"}}` + "\n"
	}
	for name, test := range map[string]struct {
		log  string
		news bool
	}{
		"a write":                {entry("patch", "nodeclaims"), true},
		"a read":                 {entry("get", "nodeclaims"), false},
		"an event":               {entry("patch", "events"), false},
		"a token":                {entry("create", "serviceaccounts"), false},
		"a read after an event":  {entry("create", "events") + entry("list", "pods"), false},
		"a write after an event": {entry("create", "events") + entry("deletecollection", "pods"), true},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(slices.ContainsFunc(auditedWrite.FindAllSubmatch([]byte(test.log), -1), isNews)).To(Equal(test.news))
		})
	}
}
