package main

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

type kubelet struct {
	api.UnimplementedRegistrationServer
	requests chan *api.RegisterRequest
}

func (k kubelet) Register(_ context.Context, request *api.RegisterRequest) (*api.Empty, error) {
	k.requests <- request
	return &api.Empty{}, nil
}

// The specs show it working under a real kubelet. They cannot restart that one.
func TestPluginRegistersAgainAfterAKubeletRestart(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	// The path of a socket is short, and that of t.TempDir may not be.
	dir, err := os.MkdirTemp("/tmp", "sockets")
	g.Expect(err).NotTo(HaveOccurred())
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", filepath.Join(dir, "kubelet.sock"))
	g.Expect(err).NotTo(HaveOccurred())
	k, server := kubelet{requests: make(chan *api.RegisterRequest, 1)}, grpc.NewServer()
	api.RegisterRegistrationServer(server, k)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	unhealthy := filepath.Join(dir, "unhealthy")
	g.Expect(os.WriteFile(unhealthy, []byte("GPU-fake-1"), 0o644)).To(Succeed())
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, dir, "vendor.test/gpu", newPlugin(2, unhealthy)) }()

	var request *api.RegisterRequest
	g.Eventually(k.requests).Should(Receive(&request))
	g.Expect(os.Remove(filepath.Join(dir, request.GetEndpoint()))).To(Succeed())
	g.Eventually(k.requests).Should(Receive(&request))
	g.Expect(request.GetResourceName()).To(Equal("vendor.test/gpu"))

	connection, err := grpc.NewClient("unix://"+filepath.Join(dir, request.GetEndpoint()), grpc.WithTransportCredentials(insecure.NewCredentials()))
	g.Expect(err).NotTo(HaveOccurred())
	defer connection.Close()
	stream, err := api.NewDevicePluginClient(connection).ListAndWatch(ctx, &api.Empty{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(stream.Recv()).To(HaveField("Devices", HaveExactElements(HaveField("Health", api.Healthy), HaveField("Health", api.Unhealthy))))
	stop()
	g.Eventually(ended).Should(Receive(BeNil()))
}
