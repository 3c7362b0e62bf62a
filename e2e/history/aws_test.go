package history

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/kwok/aws"
)

func recorderOfAWS(t *testing.T, calls ...aws.Call) *Recorder {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		skip, _ := strconv.Atoi(r.FormValue("skip"))
		if skip == len(calls) && r.FormValue("wait") != "" {
			<-r.Context().Done()
		}
		_ = json.NewEncoder(w).Encode(calls[skip:])
	}))
	t.Cleanup(server.Close)
	recorder := newRecorder(t.Context(), nil, nil, Options{AWS: &aws.Client{HTTP: server.Client(), URL: server.URL}})
	t.Cleanup(func() { recorder.Stop() })
	recorder.followAWS()
	return recorder
}

func TestEachCallToAWSIsRecordedOnceAndStored(t *testing.T) {
	g := NewWithT(t)
	launch := aws.Call{Time: time.Now().Add(time.Hour), Service: "ec2", Action: "CreateFleet", Resources: []string{"i-1"}}
	recorder := recorderOfAWS(t, aws.Call{Time: time.Now().Add(-time.Hour), Action: "BeforeTheSpec"}, launch)
	g.Expect(recorder.catchUpWithAWS(t.Context())).To(Succeed())
	g.Expect(recorder.catchUpWithAWS(t.Context())).To(Succeed())

	var file bytes.Buffer
	g.Expect(recorder.Stop().Write(&file)).To(Succeed())
	stored, err := Read(&file)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(stored.AWSCalls()).To(ConsistOf(HaveField("AWS.String()", "ec2:CreateFleet i-1")))
}

func TestAnUnsupportedCallEndsTheRecordingEvenIfItCameFirst(t *testing.T) {
	recorder := recorderOfAWS(t, aws.Call{Time: time.Now().Add(-time.Hour), Service: "sts", Action: "AssumeRole", Unsupported: "no such service"})
	NewWithT(t).Expect(recorder.catchUpWithAWS(t.Context())).To(MatchError("the simulated AWS does not implement sts:AssumeRole: no such service"))
}
