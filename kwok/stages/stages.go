// Package stages defines how simulated nodes and pods behave under kwok, and the annotations that steer them.
package stages

import _ "embed"

// Image stands for any program in a simulated pod. The reserved domain keeps a real kubelet from ever pulling anything.
const Image = "plumbline.invalid/app"

const (
	// ReadyAnnotation set to "false" makes a pod or Node unready until it is changed or removed. "unknown" makes a Node unreachable.
	ReadyAnnotation = "plumbline.test/ready"
	// ReadyAfterAnnotation is a duration that a running pod takes to turn Ready.
	ReadyAfterAnnotation = "plumbline.test/ready-after"
	// ExitCodeAnnotation ends a running pod: it succeeds with "0" and fails with any other number.
	ExitCodeAnnotation = "plumbline.test/exit-code"
)

var (
	//go:embed nodes.yaml
	nodes string
	//go:embed pods.yaml
	pods string
)

// Config returns the stages as a kwok configuration file.
func Config() string {
	return nodes + "---\n" + pods
}
