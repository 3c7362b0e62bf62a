package health

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestCrashIsOnlyKarpentersOwnEnd(t *testing.T) {
	const stacks = "\n\ngoroutine 7 [running]:\nmain.f()\n\tmain.go:3 +0x1\n\ngoroutine 1 [select]:\nmain.main()\n"
	const ownStack = "\n  goroutine 7 [running]:\n  main.f()\n    main.go:3 +0x1"
	for name, test := range map[string]struct {
		status    int
		log, want string
	}{
		"a panic":                   {2, "{}\npanic: boom [recovered]\n\tpanic: again" + stacks, "crashed with panic: boom [recovered]" + ownStack},
		"a fatal error":             {2, "fatal error: concurrent map writes" + stacks, "crashed with fatal error: concurrent map writes" + ownStack},
		"an exit":                   {1, `{"error":"panic: recovered"}` + "\n", "exited by itself with status 1\n  the end of its log:\n  {\"error\":\"panic: recovered\"}"},
		"a return from main":        {0, "", "exited by itself with status 0"},
		"an exit with -1":           {255, "", "exited by itself with status 255"},
		"SIGKILL":                   {-1, "", ""},
		"SIGKILL in a container":    {137, "", ""},
		"SIGTERM, caught":           {0, `{"message":"` + shutDownLine + `"}`, ""},
		"SIGQUIT":                   {2, "SIGQUIT: quit" + stacks, ""},
		"a lease lost in an outage": {2, "panic: leader election lost" + stacks, ""},
		"a port that was taken":     {2, "panic: listen tcp: bind: address already in use" + stacks, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := ""
			if crash := Crash(test.status, test.log); crash != nil {
				got = crash.Details()
			}
			NewWithT(t).Expect(got).To(Equal(test.want))
		})
	}
}

func TestEndedNamesOnlyAKnownCause(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Ended(2, "{}\npanic: pool secret: leader election lost\n\ngoroutine 7")).To(MatchError("karpenter ended (exit status 2): leader election lost"))
	g.Expect(Ended(2, "SIGQUIT: quit\n")).To(MatchError("karpenter ended (exit status 2): SIGQUIT"))
	g.Expect(Ended(137, `{"message":"a pod is out of memory"}`)).To(MatchError("karpenter ended (exit status 137)"))
}
