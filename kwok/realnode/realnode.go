// Package realnode describes the one Node of a kind cluster that has a real kubelet, and the two programs that specs run on it.
package realnode

import "time"

const (
	// Label is "true" on the real Node.
	Label = "plumbline.test/real-node"
	// Taint keeps the pods off it that Karpenter is to launch nodes for. Karpenter's chart tolerates it.
	Taint = "CriticalAddonsOnly"

	// AppImage runs until it is killed, and leaves a [Report] as its termination message.
	AppImage = "plumbline.invalid/app:real"
	// DevicePluginImage advertises fake devices. Its arguments are the resource's name and the number of devices.
	DevicePluginImage = "plumbline.invalid/device-plugin:real"
	// DevicePluginDir is the kubelet's folder of sockets, which the plugin mounts at the same path.
	DevicePluginDir = "/var/lib/kubelet/device-plugins"
	// UnhealthyFile lists the devices that the plugin reports as unhealthy, with commas between them.
	UnhealthyFile = "/steering/unhealthy"
	// DevicesVariable gives a container the ids of its devices, as NVIDIA's plugin does.
	DevicesVariable = "NVIDIA_VISIBLE_DEVICES"
	// DevicePrefix and a number from 0 make a device's id.
	DevicePrefix = "GPU-fake-"
)

// Report is what a container of [AppImage] saw from the inside.
type Report struct {
	// Devices is the value of [DevicesVariable].
	Devices string `json:"devices,omitempty"`
	// Signalled is when SIGTERM came, if it did.
	Signalled time.Time `json:"signalled,omitzero"`
}
