package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/plumbline/plumbline/kwok/realnode"
)

const pollInterval = 100 * time.Millisecond

// plugin answers the kubelet's calls.
type plugin struct {
	api.UnimplementedDevicePluginServer
	ids           []string
	unhealthyFile string
}

func newPlugin(count int, unhealthyFile string) *plugin {
	p := &plugin{unhealthyFile: unhealthyFile}
	for i := range count {
		p.ids = append(p.ids, realnode.DevicePrefix+strconv.Itoa(i))
	}
	return p
}

func (*plugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{}, nil
}

// ListAndWatch sends the devices at once, and again whenever their health changes.
func (p *plugin) ListAndWatch(_ *api.Empty, stream grpc.ServerStreamingServer[api.ListAndWatchResponse]) error {
	var sent *string
	for {
		content, err := os.ReadFile(p.unhealthyFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if unhealthy := string(content); sent == nil || *sent != unhealthy {
			if err := stream.Send(p.list(strings.Split(unhealthy, ","))); err != nil {
				return err
			}
			sent = &unhealthy
		}
		select {
		case <-stream.Context().Done():
			return nil
		case <-time.After(pollInterval):
		}
	}
}

func (p *plugin) list(unhealthy []string) *api.ListAndWatchResponse {
	response := &api.ListAndWatchResponse{}
	for _, id := range p.ids {
		device := &api.Device{ID: id, Health: api.Healthy}
		if slices.Contains(unhealthy, id) {
			device.Health = api.Unhealthy
		}
		response.Devices = append(response.Devices, device)
	}
	return response
}

// Allocate tells each container which devices the kubelet chose for it.
func (*plugin) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	response := &api.AllocateResponse{}
	for _, container := range request.GetContainerRequests() {
		response.ContainerResponses = append(response.ContainerResponses, &api.ContainerAllocateResponse{
			Envs: map[string]string{realnode.DevicesVariable: strings.Join(container.GetDevicesIds(), ",")},
		})
	}
	return response, nil
}
