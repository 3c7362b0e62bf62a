package reconcile

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/kwok/realnode"
)

// killedStatus is the exit status of a process that SIGKILL ended.
const killedStatus = 137

// Reported wants a pod's real container to have ended, with a report of what it saw that passes the check.
func Reported(wants string, check func(realnode.Report) error) Condition {
	return ended(wants, func(_ *corev1.ContainerStateTerminated, report realnode.Report) error { return check(report) })
}

// KilledAfterGrace wants a pod's real container to have got SIGTERM in the first half of a grace period,
// and SIGKILL no sooner than its end. The end is the deletionTimestamp that the deletion set, so all times are from the node's clock.
func KilledAfterGrace(grace time.Duration, end time.Time) Condition {
	return ended("to get SIGTERM, and then its whole grace period", func(state *corev1.ContainerStateTerminated, report realnode.Report) error {
		switch {
		case report.Signalled.IsZero():
			return errors.New("its container got no SIGTERM")
		case end.Sub(report.Signalled) < grace/2:
			return fmt.Errorf("SIGTERM came with %s of it left", end.Sub(report.Signalled).Round(time.Millisecond))
		case state.FinishedAt.Time.Before(end):
			return fmt.Errorf("its container ended %s early", end.Sub(state.FinishedAt.Time))
		case state.ExitCode != killedStatus:
			return fmt.Errorf("its container ended with status %d, and not by SIGKILL", state.ExitCode)
		}
		return nil
	})
}

// ended reads the last status that the kubelet gives a pod, which stays with it when it is gone.
func ended(wants string, check func(*corev1.ContainerStateTerminated, realnode.Report) error) Condition {
	c := That(wants, func(pod *corev1.Pod) error {
		if len(pod.Status.ContainerStatuses) == 0 || pod.Status.ContainerStatuses[0].State.Terminated == nil {
			return errors.New("its container has not ended")
		}
		state := pod.Status.ContainerStatuses[0].State.Terminated
		var report realnode.Report
		if json.Unmarshal([]byte(state.Message), &report) != nil {
			return fmt.Errorf("its container left no report, but %q", state.Message)
		}
		return check(state, report)
	})
	c.ofDeletion = true
	return c
}
