package leader

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

type run struct {
	wrote time.Time
	log   string
}

// lastWordsFrom asks a kubelet that has had these runs, and starts one more after so many requests.
func lastWordsFrom(t *testing.T, began time.Time, runs []run, restartAfter int) (string, error) {
	t.Helper()
	requests := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests == restartAfter {
			runs = append(runs, run{began.Add(time.Hour), "starting\n"})
		}
		requests++
		asked := len(runs) - 1
		if r.FormValue("previous") == "true" {
			asked--
		}
		if since, err := time.Parse(time.RFC3339, r.FormValue("sinceTime")); err != nil || asked < 0 {
			http.Error(w, "no such container", http.StatusBadRequest)
		} else if !runs[asked].wrote.Before(since) {
			fmt.Fprint(w, runs[asked].log)
		}
	}))
	defer server.Close()
	finder, err := NewFinder(&rest.Config{Host: server.URL})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	log, err := finder.LastWords(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "karpenter", Name: "karpenter"}}, "controller", began)
	return string(log), err
}

func TestLastWordsAreFoundWheneverTheContainerRestarts(t *testing.T) {
	began := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	earlier, ended := run{began.Add(time.Second / 2), "panic: earlier\n"}, run{began.Add(time.Minute), "panic: boom\n"}
	for _, runs := range [][]run{{ended}, {earlier, ended}} {
		for restartAfter := range 3 {
			t.Run(fmt.Sprintf("run %d, restarted after %d requests", len(runs), restartAfter), func(t *testing.T) {
				NewWithT(t).Expect(lastWordsFrom(t, began, runs, restartAfter)).To(And(HaveSuffix(ended.log), Not(ContainSubstring(earlier.log))))
			})
		}
	}
}

func TestLastWordsThatCannotBeReadAreAnError(t *testing.T) {
	_, err := lastWordsFrom(t, time.Now(), nil, -1)
	NewWithT(t).Expect(err).To(HaveOccurred())
}
